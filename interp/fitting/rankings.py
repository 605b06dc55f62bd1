"""A strict ranking of tableaux, with its arguments, its diagram and, for a spec, its text."""

from collections.abc import Iterable
from functools import cached_property
from itertools import islice

import numpy as np
from attrs import evolve
lazy from matplotlib.axes import Axes

from phonlang.dsl.diagnostics import PhonError, create_error
from phonlang.fitting.hasse import HasseDiagram
from phonlang.fitting.predictions import create_candidate_columns
from phonlang.fitting.ranking_arguments import RankingArguments, tabulate_pairs
from phonlang.fitting.spec_table import SpecTable
from phonlang.fitting.tableau_display import draw_tableaux, select_inputs
from phonlang.fitting.tableau_reader import TableauSet
from phonlang.fitting.theories import (
    append_fixed_rankings,
    check_counts,
    report_inputs_without_winner,
    translate_limit_errors,
)
from phonlang.grammar.ranking.demotion import stratify_constraints
from phonlang.grammar.ranking.parses import ParseSearch
from phonlang.grammar.wording import format_count
from phonlang.options.value_types import FilePath
from phonlang.output.table import Table
from phonlang.tables.files import PathLike
lazy from phonlang.specs.ranked_spec import format_ranked_spec
lazy from phonlang.specs.spec import Spec

MAX_SELECTIONS = 1_000
# The limit on selections times rows.
MAX_SELECTION_ROWS = 2_000_000


class Ranking(Table):
    """Each constraint's `stratum` (1 is highest), or None if it cannot be ranked.

    If `consistent` is false, `conflict` has winner–loser pairs that no ranking satisfies together.
    """

    def __init__(self, tableaux: TableauSet, limit_error: PhonError | None = None) -> None:
        """If `tableaux` omit contenders, `limit_error` is what the ranking arguments raise."""
        self._limit_error = limit_error
        check_counts(tableaux)
        report_inputs_without_winner(tableaux)
        self._tableaux = tableaux
        self._extended_tableaux = tableaux = append_fixed_rankings(tableaux)
        choices = tableaux.choices
        self._search = ParseSearch(choices)
        with translate_limit_errors():
            self._result = result = stratify_constraints(choices, self._search)
        self.consistent = not len(result.conflict)
        self._levels = np.where(result.strata < 0, len(result.strata), result.strata)
        self._order = order = np.argsort(self._levels, kind="stable").tolist()
        self.strata = [
            [tableaux.constraints[n] for n in order if result.strata[n] == level]
            for level in range(result.strata.max() + 1)
        ]
        self.conflict = tabulate_pairs(tableaux, result.conflict, range(len(order)))
        if self.consistent:
            notes = ["", " ≫ ".join(", ".join(stratum) for stratum in self.strata)]
        else:
            notes = ["", *self._describe_conflict()]
        observed_candidate_counts = choices.sum_by_input((choices.counts > 0).astype(float))
        variable_input_count = int((observed_candidate_counts > 1).sum())
        if variable_input_count:
            notes.append(
                f"Several candidates occur for {format_count(variable_input_count, 'input')}, "
                "which a single ranking cannot generate. The most frequent is used as the winner."
            )
        stratum_numbers = [level + 1 if level >= 0 else None for level in result.strata.tolist()]
        rows = [(tableaux.constraints[index], stratum_numbers[index]) for index in order]
        super().__init__(Table.from_rows(["constraint", "stratum"], rows).columns, notes)

    def _describe_conflict(self) -> list[str]:
        """Set the notes of `conflict`, and return the lines that introduce and show it."""
        pairs = self._result.conflict
        ambiguous_rows = [rows[0] for rows in self._search.options if len(rows) > 1]
        if not self._search.compute_differences(pairs).any():
            self.conflict.notes = ("The winner and the loser have the same violations.",)
        elif np.isin(pairs[:, 0], ambiguous_rows).any():
            self.conflict.notes = ("Every other choice of parses also leads to a conflict.",)
        heading = (
            "No strict ranking satisfies all of these pairs (W favours the winner, L the loser):"
        )
        return [heading, *str(self.conflict).splitlines()]

    def _check_consistency(self, purpose: str) -> None:
        if not self.consistent:
            title = f"no strict ranking selects the winners, so there is no {purpose}"
            hint = "`--show conflict` lists the winner–loser pairs that contradict each other"
            raise create_error("inconsistent-data", title, hint=hint)

    def tableaux(self, inputs: str | Iterable[str] | None = None) -> Table:
        """Draw the tableaux of `inputs` (None: all). `!` marks fatal violations, and ☞ winners."""
        tableaux = self._tableaux
        # A form's count is stored on its first row, but is shown on the parse that wins.
        selection = self._result.selection[self._result.selection < len(tableaux.candidates)]
        choices = tableaux.choices.move_counts(selection)
        columns = create_candidate_columns(evolve(tableaux, choices=choices))
        if tableaux.structures is not None:
            columns = {"input": [], "candidate": [], "structure": tableaux.structures} | columns
        return draw_tableaux(tableaux, Table(columns), inputs, strata=self._levels)

    def comparative(self, inputs: str | Iterable[str] | None = None) -> Table:
        """Draw the comparative tableaux of `inputs` (None: all that have a winner).

        The rows are the winner–loser pairs: `input`, `winner`, `loser`, and for each constraint W
        if it favours the winner, or L if it favours the loser.
        """
        tableaux, selection = self._tableaux, self._result.selection
        selection = selection[selection < len(tableaux.candidates)]
        pairs = self._search.list_pairs(selection)
        pairs = pairs[np.isin(pairs[:, 0], selection)]
        table = Table(create_candidate_columns(tableaux))
        drawn = draw_tableaux(tableaux, table, inputs, strata=self._levels).display_tableaux or ()
        is_loser = np.isin(np.arange(len(tableaux.candidates)), pairs[:, 1])
        is_selected = np.zeros(len(is_loser), bool)
        has_winner = self._search.is_observed
        display_tableaux = []
        for tableau, (_, part) in zip(drawn, select_inputs(tableaux, inputs), strict=True):
            is_selected[part] = True
            if has_winner[part].any():
                order = np.argsort(is_loser[part], kind="stable")
                display_tableaux.append(
                    evolve(
                        tableau,
                        candidates=[tableau.candidates[row] for row in order],
                        violations=tableau.violations[order],
                        winner_rows=range(np.count_nonzero(~is_loser[part])),
                    )
                )
        pairs = pairs[is_selected[pairs[:, 0]]]
        table = tabulate_pairs(tableaux, pairs, self._order, keeps_empty=True)
        return Table(table.columns, display_tableaux=display_tableaux)

    @cached_property
    def _arguments(self) -> RankingArguments:
        self._check_consistency("entailed ranking")
        if self._limit_error is not None:
            raise self._limit_error
        selections = [self._result.selection]
        if self._search.is_ambiguous:
            limit = min(
                MAX_SELECTIONS, max(MAX_SELECTION_ROWS // len(self._tableaux.candidates), 1)
            )
            with translate_limit_errors():
                selections = list(islice(self._search.generate_selections(), limit + 1))
            if len(selections) > limit:
                title = (
                    "the entailed rankings cannot be determined: the consistent choices of parses "
                    f"exceed the limit of {limit:,}"
                )
                hint = "add observed forms that decide between the parses"
                raise create_error("limit-exceeded", title, hint=hint)
        return RankingArguments(self._extended_tableaux, self._search, selections)

    @cached_property
    def arguments(self) -> Table:
        """The edges of the Hasse diagram and the disjunctions, with the pairs that prove each.

        A row has the `ranking`, its two sides `higher` and `lower`, and one pair of its proof.
        Raises `PhonError` if the data are inconsistent.
        """
        return self._arguments.tabulate_proofs(self._order, transitive=False)

    @cached_property
    def entailments(self) -> Table:
        """As `arguments`, and also the rankings that follow by transitivity."""
        return self._arguments.tabulate_proofs(self._order, transitive=True)

    @cached_property
    def _diagram(self) -> HasseDiagram:
        return HasseDiagram(self._tableaux.constraints, self._arguments.list_dominances())

    @property
    def figure_size(self) -> tuple[float, float]:
        return self._diagram.size

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the Hasse diagram of the entailed rankings, and return the axes."""
        return self._diagram.draw(ax)


class SpecRanking(Ranking, SpecTable):
    """A ranking of the violable constraints of `spec`, which `save` writes into the spec."""

    def __init__(self, tableaux: TableauSet, spec: Spec, limit_error: PhonError | None) -> None:
        super().__init__(tableaux, limit_error)
        self._spec = spec

    def text(self, folder: PathLike = ".") -> str:
        """Return the spec with this ranking, with paths relative to the directory `folder`."""
        self._check_consistency("ranking to write")
        directory = FilePath().convert(folder, "folder")
        return format_ranked_spec(self._spec, self._levels.tolist(), directory)
