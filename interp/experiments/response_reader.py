"""Reads the responses to an experiment: a row for each trial, or a table of rates."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from math import isnan, nan
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve

from phonlang.dsl.diagnostics import PhonError, create_error, filter_diagnostics
from phonlang.evaluation.judgments import index_items
from phonlang.experiments.design import Cohort, Item
from phonlang.experiments.response_coding import ResponseCoder, read_response
from phonlang.experiments.response_links import list_test_items
from phonlang.experiments.response_rows import RowMatcher, assign_item_column, read_label
from phonlang.experiments.response_words import WordMatcher
from phonlang.experiments.study import Experiment
from phonlang.fitting.options import SpecFitOptions
from phonlang.grammar.participants.estimation import Responses
from phonlang.grammar.wording import format_count, format_list
from phonlang.tables.layout import Layout, create_missing_column_error
from phonlang.tables.reader import read_table
from phonlang.tables.source_table import Column, SourceTable, matches_heading, resolve_column

_PARTICIPANT = Column(
    "participant",
    (
        "participant",
        "participant_id",
        "subject_id",
        re.compile(r"(participant|subject|subj|worker)(id|nr|number|code)?|prolific(pid|id)|runid"),
    ),
)
_RESPONSE_HEADING = re.compile(r"responses?|resp|answer|choice|keypress|buttonpressed|.*keys")
_COLUMNS = (
    _PARTICIPANT,
    Column("sets", ("sets", "exposure_sets")),
    Column("phase", ("phase", "task", "trial_part", "test_part")),
    Column("foil", ("foil_transcription", "foil")),
    Column("left", ("left_transcription", "left", "left_audio")),
    Column("right", ("right_transcription", "right", "right_audio")),
    *map(Column, ["group", "list", "condition", "position", "model", "trial_type"]),
    *map(Column, ["correct", "correct_key"]),
    Column("rate", ("rate", "human", "endorsement")),
    Column("count", ("n_trials", "trials", "n", "count")),
    Column("low", ("ci_low", "low", "lower")),
    Column("high", ("ci_high", "high", "upper")),
)
_OTHER_PHASE = re.compile(r"expos|train|famil|pract|instruc|fixat|catch|attention", re.IGNORECASE)
# The width of a 95% interval, in standard errors.
_INTERVAL_WIDTH = 3.92


class ResponseData(NamedTuple):
    """`unit_name` is "participant", or "rate" for a table of rates that names no participants."""

    responses: Responses
    unit_name: str
    notes: list[str]


class _Observation(NamedTuple):
    unit: Hashable
    item_indices: tuple[int, ...]
    rate: float
    trial_count: float


class _ResponseLayout(Layout):
    # A `language` column is usually a participant's own, or the artificial language of a group.
    allows_pooling = True
    max_file_size = None


def has_responses(source: Any, options: SpecFitOptions) -> bool:
    """Return whether `source` has the columns of responses, unlike a word list or pairs."""
    with suppress(PhonError), filter_diagnostics(lambda _: False):
        table = read_table(source, _COLUMNS, options, layout=_ResponseLayout())
        if "participant" in table and table.find_column(_RESPONSE_HEADING) is not None:
            return True
        return "rate" in table and "condition" in table
    return False


def read_responses(source: Any, experiment: Experiment, options: SpecFitOptions) -> ResponseData:
    """Read `source`, or if it is `None`, use the `human` rates of `experiment`."""
    if source is None:
        return _convert_human_rates(experiment)
    table = read_table(source, _COLUMNS, options, layout=_ResponseLayout())
    for role in ("participant", "response"):
        if (name := getattr(options, role)) is not None:
            index = resolve_column(table.names, str(name), table.header_span)
            table = evolve(table, roles={**table.roles, role: index})
    if len(models := sorted(set(table["model"]) - {""})) > 1:
        title = f"this table pools responses from several models: {format_list(models)}"
        hint = f"select one, as in `--where model={models[0]}`"
        raise create_error("pooled-models", title, table.get_heading("model").span, hint)
    words = WordMatcher(experiment, options.notation)
    table = assign_item_column(table, words, options.column)
    has_trials = "response" in table or table.find_column(_RESPONSE_HEADING) is not None
    if "rate" in table and not has_trials:
        options.reject_options(["yes", "left"], "to a table of rates")
        return _read_rates(table, RowMatcher(table, experiment.cohorts, words))
    return _TrialReader(table, experiment.cohorts, words, options).read_trials()


class _TrialReader:
    def __init__(
        self,
        table: SourceTable,
        cohorts: Sequence[Cohort],
        words: WordMatcher,
        options: SpecFitOptions,
    ) -> None:
        self._words, self._options = words, options
        self._omitted_counts = Counter[str]()
        self._rows = RowMatcher(table, cohorts, words)
        self._test_rows = [
            row for row, phase in enumerate(table["phase"]) if not _OTHER_PHASE.search(phase)
        ]
        self._omitted_counts["outside the test phase"] = len(table) - len(self._test_rows)
        self._table = table
        if "response" not in table:
            self._table = evolve(table, roles={**table.roles, "response": self._select_column()})
        if "participant" not in table:
            title = "this table has no column `participant`"
            hint = "add one, or name it with `--participant COLUMN`"
            raise create_error("missing-column", title, table.header_span, hint)
        if "item" not in table and "left" not in table:
            title = "no column of this table has the experiment's test words or their audio files"
            hint = "name the column with `--column`, and its notation with `--notation`"
            raise create_error("missing-column", title, table.header_span, hint)
        self._texts = list(map(read_response, self._table["response"]))

    def _has_design_word(self, row: int) -> bool:
        return any(map(self._words.find_words, self._rows.list_word_texts(row)))

    def _select_column(self) -> int:
        """Return the response column. PsychoPy writes one for each keyboard component."""
        table = self._table
        indices = [
            i
            for i, cell in enumerate(table.header)
            if matches_heading(_RESPONSE_HEADING, cell.text)
        ]
        if not indices:
            title = "this table has no column `response` or `rate`"
            hint = "name the column of responses with `--response COLUMN`"
            raise create_error("missing-column", title, table.header_span, hint)
        if (index := table.find_column("response")) is not None:
            return index
        rows = list(filter(self._has_design_word, self._test_rows))
        varying = [i for i in indices if len({read_response(table[i][r]) for r in rows} - {""}) > 1]
        index, *other_indices = varying or indices
        if other_indices:
            names = format_list(f"`{table.names[i]}`" for i in (index, *other_indices))
            title = f"several columns may have the responses: {names}"
            hint = "select one with `--response COLUMN`"
            raise create_error("ambiguous-column", title, table.header_span, hint)
        return index

    def read_trials(self) -> ResponseData:
        trials: dict[int, tuple[int, ...]] = {}
        unmatched_rows = []
        participants = list(map(read_label, self._table["participant"]))
        for row in self._test_rows:
            if not self._has_design_word(row):
                unmatched_rows.append(row)
            elif self._texts[row].casefold() in ("", "space", "return", "enter") and (
                self._texts[row] == "" or self._is_exposure_word(row)
            ):
                self._omitted_counts["with no response"] += 1
            elif indices := self._rows.find_items(row, self._rows.find_cohorts(row, False)):
                if not participants[row]:
                    span = self._table.get_span(row, "participant")
                    raise create_error("missing-participant", "this trial has no participant", span)
                trials[row] = indices
            elif self._is_exposure_word(row):
                self._omitted_counts["with an exposure word"] += 1
            else:
                unmatched_rows.append(row)
        self._check_unmatched_rows(unmatched_rows, {self._texts[row] for row in trials})
        if not trials:
            title = "no row has both a test item of the experiment and a response"
            raise create_error("no-responses", title, self._table.header_span)
        items = self._rows.items
        # Participants may be numbered within each group or list.
        units = {row: (participants[row], id(items[trials[row][0]][0])) for row in trials}
        self._check_repetitions(trials, units)
        coder = ResponseCoder(self._table, self._words, self._options)
        values = coder.encode_rows({row: items[indices[0]][1] for row, indices in trials.items()})
        observations = [_Observation(units[row], trials[row], values[row], 1) for row in trials]
        responses = _create_responses(observations, items)
        notes = [
            f"Fitted to {format_count(len(trials), 'response')} from "
            f"{format_count(responses.unit_count, 'participant')}."
        ]
        if omitted := +self._omitted_counts:
            parts = (f"{format_count(count, 'row')} {reason}" for reason, count in omitted.items())
            notes.append(f"Omitted {format_list(parts)}.")
        return ResponseData(responses, "participant", notes)

    def _is_exposure_word(self, row: int) -> bool:
        (cohort,) = self._rows.find_cohorts(row, False)
        words = self._words.find_words(self._rows.list_word_texts(row)[0])
        return any(item.word in words for item in cohort.exposure_items)

    def _check_unmatched_rows(self, rows: list[int], test_responses: set[str]) -> None:
        """Raise `unknown-item` for a row that looks like a test trial, and count the others."""
        for row in rows:
            texts = self._rows.list_word_texts(row)
            if self._texts[row] not in test_responses or not any(
                map(self._words.is_word_like, texts)
            ):
                self._omitted_counts["with no test item"] += 1
            elif self._options.skip_unknown:
                self._omitted_counts["with an unknown item"] += 1
            else:
                words = format_list(f"`{text}`" for text in dict.fromkeys(texts))
                title = f"this participant's group and list have no test item {words}"
                hint = "correct the row or the design, or omit such trials with `--skip-unknown`"
                raise create_error("unknown-item", title, self._table.get_span(row, "item"), hint)

    def _check_repetitions(
        self, trials: dict[int, tuple[int, ...]], units: dict[int, tuple[str, int]]
    ) -> None:
        """Raise `ambiguous-phase` if a response to a heard word may be from the exposure."""
        counts = Counter[Hashable]()
        phases = self._table["phase"]
        for row, indices in trials.items():
            text = self._rows.list_word_texts(row)[0]
            counts[key := (units[row], indices, text)] += 1
            expected_count = sum(self._rows.items[index][1].count for index in indices)
            if not phases[row] and counts[key] > expected_count and self._is_exposure_word(row):
                title = (
                    f"participant `{units[row][0]}` has more responses to the exposure word "
                    f"`{text}` than the design has test trials"
                )
                hint = "add a column `phase` with `exposure` or `test`, or use `--where`"
                span = self._table.get_span(row, "item")
                raise create_error("ambiguous-phase", title, span, hint)


def _read_rates(table: SourceTable, rows: RowMatcher) -> ResponseData:
    if "condition" not in table and "item" not in table:
        raise create_missing_column_error(table, Column("condition"))
    columns = (table.read_numbers(role, missing=nan) for role in ("rate", "count", "low", "high"))
    observations = []
    for row, (rate, count, low, high) in enumerate(zip(*columns, strict=True)):
        if isnan(rate):
            continue
        if not 0 <= rate <= 1 or count <= 0 or low > rate or rate > high:
            title = "a rate must be from 0 to 1, within its interval, and from at least one trial"
            hint = "write a percentage as a proportion, or with `%`" if rate > 1 else ""
            raise create_error("invalid-rate", title, table.get_span(row, "rate"), hint)
        cohorts = rows.find_cohorts(row, allows_lists=True)
        role = "item" if "item" in table else "condition"
        if not (indices := rows.find_items(row, cohorts)):
            title = f"group `{cohorts[0].group.label}` has no test {role} `{table[role][row]}`"
            raise create_error("no-test-items", title, table.get_span(row, role))
        unit = (table["participant"][row], cohorts[0].group) if "participant" in table else row
        effective_count = _compute_effective_count(rate, low, high)
        count = count if isnan(effective_count) else effective_count
        observations.append(_Observation(unit, indices, rate, count))
    data = _summarize_rates(observations, rows.items, "participant" in table)
    if omitted_count := len(table) - len(observations):
        data.notes.append(f"Omitted {format_count(omitted_count, 'row')} with no rate.")
    return data


def _convert_human_rates(experiment: Experiment) -> ResponseData:
    items = list_test_items(experiment.cohorts)
    observations = [
        _Observation(
            cell,
            tuple(i for i, (c, item) in enumerate(items) if (c.group, item.condition) == cell),
            human.rate,
            _compute_effective_count(human.rate, *(human.interval or (nan, nan))),
        )
        for cell, human in experiment.human.items()
    ]
    return _summarize_rates(observations, items, has_participants=False)


def _compute_effective_count(rate: float, low: float, high: float) -> float:
    """Return the number of independent trials that give an interval of this width, or NaN."""
    if not (high > low and 0 < rate < 1):
        return nan
    return rate * (1 - rate) * (_INTERVAL_WIDTH / (high - low)) ** 2


def _summarize_rates(
    observations: list[_Observation], items: list[tuple[Cohort, Item]], has_participants: bool
) -> ResponseData:
    if not observations:
        hint = "give a file of responses, or add `human` rates to the experiment"
        raise create_error("no-responses", "there are no rates to fit", hint=hint)
    notes = [f"Fitted to {format_count(len(observations), 'rate')}."]
    has_counts = not any(isnan(observation.trial_count) for observation in observations)
    if not has_counts:
        observations = [observation._replace(trial_count=1) for observation in observations]
        notes.append("Some rates have no interval or `n_trials`, so each rate has a weight of 1.")
    responses = evolve(_create_responses(observations, items), has_counts=has_counts)
    return ResponseData(responses, "participant" if has_participants else "rate", notes)


def _create_responses(
    observations: Sequence[_Observation], items: list[tuple[Cohort, Item]]
) -> Responses:
    units, row_cells, rates, trial_counts = zip(*observations, strict=True)
    cells = list(dict.fromkeys(row_cells))

    def iterate_weights() -> Iterator[float]:
        for cell in cells:
            counts = np.array([items[index][1].count for index in cell], float)
            yield from counts / counts.sum() if counts.any() else [1 / len(cell)] * len(cell)

    return Responses(
        units=index_items(units),
        cells=index_items(row_cells),
        yes_counts=np.multiply(rates, trial_counts, dtype=float),
        trial_counts=np.array(trial_counts, float),
        item_indices=np.concatenate(cells),
        item_weights=np.array(list(iterate_weights())),
        cell_starts=np.cumsum([0, *map(len, cells[:-1])]),
    )
