from pathlib import Path
from typing import Any

import click
lazy from matplotlib.figure import Figure

from phonlang.api import fit
from phonlang.cli import common
from phonlang.cli.click_options import FILE, add_options, reject_flags, select_values
from phonlang.dsl.diagnostics import PhonError, report_note
from phonlang.fitting import dispatch as fitting
from phonlang.fitting.options import FitOptions, NoisyGrammarOptions, TableauxFitOptions
from phonlang.options.fields import get_option_names
from phonlang.output.figures import infer_plot_format
from phonlang.output.files import check_output
from phonlang.output.table import infer_table_format
from phonlang.words.options import ReaderOptions

# The values of `--show` for each mode. The first is the default.
_TABLES_BY_MODE = {
    "maxent": [
        "weights",
        "summary",
        "comparison",
        "predictions",
        "structures",
        "tableaux",
        "estimates",
    ],
    "ot": [
        "ranking",
        "arguments",
        "entailments",
        "comparative",
        "conflict",
        "tableaux",
        "bounded",
        "typology",
    ],
    "noisy-hg": ["weights", "predictions", "tableaux"],
    "applied": ["predictions", "structures", "tableaux"],
}
_TABLEAU_TABLES = ("tableaux", "comparative")


@click.command()
@click.argument("source", metavar="SPEC | TABLEAUX")
@click.argument("data", required=False, type=FILE)
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="Write the fitted spec, if FILE ends in .phon, or else the table that is shown.",
)
@click.option(
    "--theory",
    type=click.Choice(["maxent", "ot", "noisy-hg"]),
    help="The theory of constraint interaction: MaxEnt, Optimality Theory or Noisy Harmonic "
    "Grammar [maxent].",
)
@click.option(
    "--show",
    type=click.Choice(
        list(dict.fromkeys(name for names in _TABLES_BY_MODE.values() for name in names))
    ),
    help="The table to print: by default the weights, the ranking in Optimality Theory, or "
    "for responses, the models and their estimates.",
)
@click.option(
    "--input",
    "inputs",
    multiple=True,
    metavar="INPUT",
    help="Print the tableau of this input. May be repeated.",
)
@click.option(
    "--apply", "new", type=FILE, help="Use the fitted weights to predict the tableaux in this file."
)
@click.option(
    "--weights", type=FILE, help="Predict from the weights in this file, without fitting."
)
@click.option(
    "--temperature",
    metavar="T | fit",
    help="With --apply or --weights, divide the harmonies by T. `fit` estimates T from the data.",
)
@click.option(
    "--plot",
    metavar="FILE",
    help="Plot predicted against observed proportions, for a word list the weights, or for a "
    "ranking its Hasse diagram, in this .png, .pdf or .svg file.",
)
@common.blank_option
@common.format_option
@common.standalone_option
@add_options(FitOptions, NoisyGrammarOptions)
def command(
    source: str,
    data: Path | None,
    output: str | None,
    show: str | None,
    inputs: tuple[str, ...],
    plot: str | None,
    blank: bool,
    output_format: str,
    standalone: bool,
    **values: Any,
) -> None:
    """Fit and test the constraints of SPEC on DATA, or those of a file of TABLEAUX.

    DATA is a word list or a table of inputs and outputs. TABLEAUX is a file in the format of OTSoft
    or maxent.ot, or a Praat OTGrammar; its frequencies may be in DATA. Each constraint gets a
    weight, a 95% confidence interval, and a p-value for the test against the model without it.

    If SPEC has an experiment, DATA are its responses: a row for each trial, or a table of rates.
    Each model's parameters are fitted, and the models are compared on held-out participants.
    """
    flags = {name: value for name, value in values.items() if value is not None}
    if (inputs or blank) and show is None:
        show = "tableaux"
    mode = _select_mode(flags, show)
    if (inputs or blank) and show not in _TABLEAU_TABLES:
        flag = "--input" if inputs else "--blank"
        raise click.UsageError(
            f"{flag} applies only to --show tableaux and --show comparative, got --show {show}"
        )
    common.check_standalone(standalone, output_format)
    if plot and show in ("bounded", "typology"):
        raise click.UsageError(f"--plot draws one ranking, so it does not apply to --show {show}")
    writes_spec = (
        output and Path(output).suffix.lower() == ".phon" and fitting.is_spec(source, data)
    )
    if plot:
        infer_plot_format(plot)
    if output and not writes_spec:
        infer_table_format(output)
    for path in filter(None, [output, plot]):
        option_paths = (flags.get(name) for name in ("against", "prior", "new", "weights"))
        check_output(path, [source, data, *option_paths])
    result = _run_mode(mode, source, data, show, flags)
    has_responses = hasattr(result, "estimates")
    if has_responses and (writes_spec or show not in (None, "estimates", "predictions")):
        raise click.UsageError(
            "a fit to responses has --show estimates and --show predictions, and -o writes a table"
        )
    if not has_responses and show == "estimates":
        raise click.UsageError("--show estimates needs an experiment and its responses")
    table = result
    if show not in (None, _TABLES_BY_MODE[mode][0], "bounded", "typology"):
        if show == "structures" and not hasattr(result, show):
            raise click.UsageError("--show structures needs a file of tableaux")
        if not hasattr(result, show):
            raise click.UsageError(
                f"--show {show} needs tableaux or input-output pairs, not a word list"
            )
        table = getattr(result, show)(inputs) if show in _TABLEAU_TABLES else getattr(result, show)
    if blank:
        table = table.to_exercise()
    common.print_table(table, output_format, standalone)
    if has_responses and show is None and output_format == "table" and not standalone:
        click.echo()
        common.print_rows([result.estimates], output_format, title="Estimates")
    collector = common.active_collector.get()
    if collector and hasattr(result, "text") and getattr(result, "consistent", True):
        collector.add_spec(result.text())
    if output:
        (result if writes_spec else table).save(output)
    if plot:
        try:
            _save_plot(result if hasattr(result, "plot") else result.predictions, plot)
        except PhonError as error:
            # The workbench always requests a plot, and still shows a ranking that has none.
            if not (collector and mode == "ot"):
                raise
            report_note("no-diagram", error.diagnostics[0].title)


def _save_plot(result: Any, path: str) -> None:
    figure = Figure(getattr(result, "figure_size", (5, 5)), layout="constrained")
    result.plot(figure.add_subplot())
    common.save_plot(figure, path)


def _select_mode(flags: dict[str, Any], show: str | None) -> str:
    """Remove `theory` from `flags`, and return the mode, which is a key of `_TABLES_BY_MODE`.

    The mode is "applied" with `--apply` or `--weights`. Otherwise it is the theory, which defaults
    to the one that has the table `show`. Raise `UsageError` if the flags do not suit the mode.
    """
    mode: str = flags.pop(
        "theory", "maxent" if show in (None, *_TABLES_BY_MODE["maxent"]) else "ot"
    )
    if flags.keys() & {"new", "weights", "temperature"}:
        if mode != "maxent" or len(flags.keys() & {"new", "weights"}) != 1:
            raise click.UsageError(
                "to predict tableaux in MaxEnt, use either `phon fit TRAINING --apply NEW` or "
                "`phon fit NEW --weights FILE`; --temperature requires one of these"
            )
        mode = "applied"
    if show and show not in _TABLES_BY_MODE[mode]:
        choices = ", ".join(_TABLES_BY_MODE[mode])
        raise click.UsageError(f"with these options --show must be one of {choices}, got {show}")
    if show == "comparison" and "against" not in flags:
        raise click.UsageError("--show comparison needs a second model; give --against")
    return mode


def _run_mode(
    mode: str, source: str, data: Path | None, show: str | None, flags: dict[str, Any]
) -> Any:
    """Run the fit or the prediction that `mode` selects, and return its result table."""
    temperature = flags.pop("temperature", "1")
    try:
        temperature = temperature if temperature == "fit" else float(temperature)
    except ValueError:
        raise click.UsageError(
            f"--temperature must be a number or `fit`, got {temperature}"
        ) from None
    _reject_unused_flags(mode, flags)
    fit_values = select_values(flags, FitOptions)
    if mode == "maxent":
        with common.show_progress() as progress:
            return fit(source, data, progress=progress, **fit_values)
    if mode == "ot" and show not in ("bounded", "typology"):
        return fitting.rank_source(FitOptions(source, data, **fit_values))
    tableaux = fitting.load_tableaux(
        FitOptions(source, data, **fit_values), all_candidates=mode != "ot"
    )
    if "new" in flags:
        fitted = tableaux.fit(**select_values(flags, TableauxFitOptions))
        return fitted.apply(flags["new"], temperature)
    if mode == "noisy-hg":
        return tableaux.noisy_hg(**select_values(flags, NoisyGrammarOptions))
    if mode == "applied":
        return tableaux.predict(flags["weights"], temperature, flags.get("negative", False))
    return tableaux.bounded() if show == "bounded" else tableaux.typology()


def _reject_unused_flags(mode: str, values: dict[str, Any]) -> None:
    used_names = ["new", "weights", *get_option_names(ReaderOptions)]
    if mode == "maxent":
        used_names += get_option_names(FitOptions)
    elif mode == "noisy-hg":
        used_names += get_option_names(NoisyGrammarOptions)
    elif "new" in values:
        used_names += get_option_names(TableauxFitOptions)
    elif "weights" in values:
        used_names.append("negative")
    reject_flags(values, values.keys() - used_names, "to this theory")
