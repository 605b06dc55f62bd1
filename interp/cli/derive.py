from typing import Any

import click

from phonlang.alternations.options import DeriveOptions
from phonlang.cli import common
from phonlang.cli.click_options import add_options
from phonlang.language import load


@click.command()
@click.argument("spec")
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT... | FILE")
@add_options(DeriveOptions)
@common.blank_option
@common.format_option
@common.standalone_option
def command(
    spec: str,
    inputs: tuple[str, ...],
    blank: bool,
    output_format: str,
    standalone: bool,
    **values: Any,
) -> None:
    """Map inputs (underlying forms) to their most probable outputs.

    The candidates are all the forms that the faithfulness constraints of SPEC allow. A + in an
    input is a morpheme boundary.
    """
    common.check_standalone(standalone, output_format)
    if blank:
        values["tableau"] = True
    table = load(spec).derive(common.parse_word_arguments(inputs), **values)
    common.print_table(table.to_exercise() if blank else table, output_format, standalone)
