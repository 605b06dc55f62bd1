"""Helpers for the subcommands: printing tables, reading arguments and showing progress."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from glob import glob
from pathlib import Path
from typing import Protocol

import click
lazy from matplotlib.figure import Figure

from phonlang.grammar.learning.interface import Progress, ignore_progress
from phonlang.output.table import Table, write_tables
from phonlang.output.writers import DISPLAY_FORMATS, FORMATS
from phonlang.tables.files import STDIN, is_input
from phonlang.words.options import WordInput
lazy from phonlang.cli.progress import active_status_line
lazy from phonlang.output.figures import save_figure


class ResultCollector(Protocol):
    """Receives a command's tables, plots and progress, in place of the terminal and plot files."""

    def add_table(self, blocks: Sequence[Table], title: str) -> None: ...
    def add_spec(self, text: str) -> None: ...
    def add_figure(self, figure: Figure) -> None: ...
    def set_detail(self, detail: str) -> None: ...


active_collector: ContextVar[ResultCollector | None] = ContextVar("collector", default=None)

format_option = click.option(
    "--format",
    "output_format",
    type=click.Choice(FORMATS),
    default="table",
    help="The output format. In every format but table, stdout holds only the rows, and the "
    "summary goes to stderr [table].",
)
standalone_option = click.option(
    "--standalone", is_flag=True, help="Print a complete XeLaTeX document."
)
blank_option = click.option(
    "--blank",
    is_flag=True,
    help="Print tableaux as an exercise, with no violations and no winner.",
)


def print_rows(blocks: Iterable[Table], output_format: str, title: str = "") -> None:
    """Print the rows to stdout. In a machine-readable format, the notes go to stderr.

    `title` is only for a collector, and identifies a table that follows the command's main one.
    """
    if collector := active_collector.get():
        collector.add_table(list(blocks), title)
    else:
        write_tables(blocks, output_format, sys.stdout, sys.stderr)


def print_table(
    table: Table, output_format: str, standalone: bool = False, with_notes: bool = True
) -> None:
    """Print the table's tableaux, if it has any and the format is for people, or else its rows."""
    shows_tableaux = table.display_tableaux is not None and output_format in DISPLAY_FORMATS
    if active_collector.get() or not (standalone or shows_tableaux):
        print_rows([table], output_format)
        return
    text = table.latex(standalone=True) if standalone else table.format_rows(output_format)
    click.echo(text, nl=False)
    if with_notes:
        stream = sys.stdout if output_format == "table" and not standalone else sys.stderr
        stream.writelines(note + "\n" for note in table.notes)


def save_plot(figure: Figure, path: str) -> None:
    if collector := active_collector.get():
        collector.add_figure(figure)
    else:
        save_figure(figure, path)


def check_standalone(standalone: bool, output_format: str) -> None:
    if standalone and output_format not in ("table", "latex"):
        raise click.UsageError(
            f"--standalone prints LaTeX, so it cannot be combined with --format {output_format}"
        )


def parse_word_arguments(arguments: Sequence[str]) -> WordInput:
    """Interpret positional arguments as one file, as `-` for standard input, or as words."""
    if list(arguments) == ["-"]:
        return STDIN
    if len(arguments) == 1 and is_input(arguments[0]):
        return Path(arguments[0])
    return list(arguments)


def expand_globs(files: Sequence[str], is_windows: bool = os.name == "nt") -> list[str]:
    """Expand glob patterns on Windows, whose shells pass `*.phon` to the program unexpanded."""
    if not is_windows:
        return list(files)
    paths = []
    for file in files:
        matches = [] if is_input(file) else sorted(glob(file))  # noqa: PTH207
        paths.extend(matches or [file])
    return paths


@contextmanager
def show_progress() -> Iterator[Progress]:
    """Yield a callback that describes the current step in the command's status line, if any."""
    if (status_line := active_collector.get() or active_status_line.get()) is None:
        yield ignore_progress
        return
    try:
        yield status_line.set_detail
    finally:
        status_line.set_detail("")
