from pathlib import Path
from typing import Any

import click
lazy from matplotlib.figure import Figure

from phonlang.cli import common
from phonlang.cli.click_options import FILE, add_options, select_values
from phonlang.cooccurrence.options import CooccurrenceOptions
from phonlang.language import Language
from phonlang.output.figures import infer_plot_format
from phonlang.output.files import check_output
from phonlang.specs.loading import load_spec
from phonlang.specs.options import FeatureTableOptions
from phonlang.tables.files import STDIN
from phonlang.words.options import ReaderOptions


@click.command()
@click.argument("spec")
@click.argument("words", required=False, type=FILE)
@add_options(CooccurrenceOptions, FeatureTableOptions)
@click.option("--matrix", is_flag=True, help="Print only the matrix of ratios.")
@click.option("--plot", metavar="FILE", help="Draw a heat map in this .png, .pdf or .svg file.")
@common.format_option
@common.standalone_option
def command(
    spec: str,
    words: Path | None,
    matrix: bool,
    plot: str | None,
    output_format: str,
    standalone: bool,
    segments_in: str | None,
    **values: Any,
) -> None:
    """Count pairs of classes in WORDS, and compare each count with chance (O/E).

    SPEC supplies the features, and may be a feature table or `ipa`.
    """
    common.check_standalone(standalone, output_format)
    source = STDIN if str(words) == "-" else words
    reader_options = ReaderOptions(**select_values(values, ReaderOptions))
    language = Language(load_spec(spec, segments_in, source, reader_options))
    if plot:
        infer_plot_format(plot)
        check_output(plot, [words, *language.spec.files])
    table = language.cooccur(source, **values)
    if matrix or standalone or output_format != "table":
        common.print_table(table.matrix if matrix else table, output_format, standalone)
    else:
        # A slice has no notes, which the matrix repeats.
        common.print_rows([table[:]], output_format)
        click.echo()
        common.print_rows([table.matrix], output_format, "Matrix of O/E")
    if plot:
        figure = Figure(table.figure_size, layout="constrained")
        table.plot(figure.add_subplot())
        common.save_plot(figure, plot)
