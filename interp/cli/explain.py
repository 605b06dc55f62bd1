from typing import Any

import click

from phonlang.cli import common
from phonlang.cli.click_options import add_options
from phonlang.language import load
from phonlang.words.options import ReaderOptions


@click.command()
@click.argument("spec")
@click.argument("words", nargs=-1, required=True, metavar="WORD... | STIMULI_FILE")
@click.option("--tableau", is_flag=True, help="Compare the words in one tableau.")
@common.blank_option
@common.format_option
@common.standalone_option
@click.option(
    "--top",
    type=click.IntRange(1),
    metavar="N",
    help="Show the N heaviest violations of each word [15], or N constraints in a tableau [10], "
    "and sum the rest.",
)
@click.option("--all", "show_all", is_flag=True, help="Show every violation separately.")
@add_options(ReaderOptions)
def command(
    spec: str,
    words: tuple[str, ...],
    tableau: bool,
    blank: bool,
    output_format: str,
    standalone: bool,
    top: int | None,
    show_all: bool,
    **options: Any,
) -> None:
    """Show where each word violates each constraint, and which templates it fits.

    --blank and --format latex imply --tableau. For a tableau in Markdown, give both options.
    """
    if top and show_all:
        raise click.UsageError("--top and --all cannot be combined; give one of them")
    common.check_standalone(standalone, output_format)
    if top or show_all:
        options["top"] = top
    language = load(spec)
    word_input = common.parse_word_arguments(words)
    if tableau or blank or standalone or output_format == "latex":
        table = language.tableau(word_input, **options)
        if blank:
            table = table.to_exercise()
        common.print_table(table, output_format, standalone, with_notes=False)
    elif output_format == "table":
        click.echo(language.explain(word_input, **options))
    else:
        common.print_rows([language.explain(word_input, **options)], output_format)
