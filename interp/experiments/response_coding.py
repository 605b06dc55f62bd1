"""Converts the responses of a table to 1 for yes or the target, and 0 for no or the foil."""

import re
from collections.abc import Mapping

from phonlang.dsl.diagnostics import PhonError, create_error
from phonlang.evaluation.columns import LABEL_VALUES
from phonlang.evaluation.jspsych import unwrap_response
from phonlang.experiments.design import Item
from phonlang.experiments.response_rows import read_label
from phonlang.experiments.response_words import WordMatcher
from phonlang.fitting.options import ResponseOptions
from phonlang.grammar.wording import format_list
from phonlang.tables.source_table import SourceTable, find_named_column, normalize_heading

# The value is whether the response selects the first word of a pair.
_SIDES = {"left": True, "first": True, "right": False, "second": False}
_POSITIONS = {"1": True, "2": False, **_SIDES}
_KEY_HEADING = re.compile(r".*(key|button).*")
# PsychoPy writes a list if it stores all keys.
_SINGLE_KEY = re.compile(r"""\[['"]([^'"]*)['"]\]""")


def read_response(text: str) -> str:
    """Return a response without its wrapping, or "" for a timeout."""
    text = unwrap_response(text)
    if match := _SINGLE_KEY.fullmatch(text):
        text = match[1]
    return "" if text == "[]" else read_label(text)


class ResponseCoder:
    """Codes the column with the role `response`. It never infers a key's meaning from the rates."""

    def __init__(self, table: SourceTable, words: WordMatcher, options: ResponseOptions) -> None:
        self._table, self._words, self._options = table, words, options
        self._texts = list(map(read_response, table["response"]))
        self._is_key_column = bool(
            _KEY_HEADING.fullmatch(normalize_heading(table.get_heading("response").text))
        )

    def encode_rows(self, items: Mapping[int, Item]) -> dict[int, bool]:
        """Code the response of each row in `items`, which maps a row to its test item."""
        single_rows = [row for row, item in items.items() if not item.foil]
        choices = {row: item for row, item in items.items() if item.foil}
        return self._encode_judgments(single_rows) | self._encode_choices(choices)

    def _encode_judgments(self, rows: list[int]) -> dict[int, bool]:
        if not rows:
            self._options.reject_options(["yes"], "to forced choices", "use `--left`")
            return {}
        if self._options.yes is not None:
            return self._compare_keys(rows, self._options.yes, "yes")
        coded = self._encode_by_correct_key(rows, {k: bool(v) for k, v in LABEL_VALUES.items()})
        coded = coded or self._encode_labels(rows)
        if not coded:
            raise self._create_ambiguity_error(rows, "means yes", "--yes")
        return coded

    def _encode_choices(self, items: Mapping[int, Item]) -> dict[int, bool]:
        rows = list(items)
        if not rows:
            self._options.reject_options(["left"], "without forced choices", "use `--yes`")
            return {}
        if self._options.left is not None:
            sides = self._compare_keys(rows, self._options.left, "left")
        else:
            if coded := self._encode_words(items):
                return coded
            sides = self._encode_by_correct_key(rows, _SIDES) or self._look_up(rows, _SIDES)
            if not sides and (coded := self._encode_labels(rows)):
                return coded
            if not sides and not self._has_keys(rows):
                sides = self._look_up(rows, _POSITIONS)
        if not sides:
            raise self._create_ambiguity_error(rows, "selects the first word of a pair", "--left")
        return {row: sides[row] == self._is_target_first(row, items[row]) for row in rows}

    def _has_keys(self, rows: list[int]) -> bool:
        """Return whether a digit is a key or the index of a button, and so has no fixed meaning."""
        trial_types = set(map(self._table["trial_type"].__getitem__, rows))
        return self._is_key_column or any(map(_KEY_HEADING.fullmatch, trial_types))

    def _look_up(self, rows: list[int], values: Mapping[str, float]) -> dict[int, bool]:
        """Return the value of each row's response, or nothing if `values` lacks any response."""
        texts = {row: self._texts[row].casefold() for row in rows}
        if not values.keys() >= set(texts.values()):
            return {}
        return {row: bool(values[text]) for row, text in texts.items()}

    def _encode_labels(self, rows: list[int]) -> dict[int, bool]:
        if any(self._texts[row].isdecimal() for row in rows) and self._has_keys(rows):
            return {}
        return self._look_up(rows, LABEL_VALUES)

    def _encode_words(self, items: Mapping[int, Item]) -> dict[int, bool]:
        """Code responses that name the chosen word, or return nothing if any does not."""
        coded = {}
        for row, item in items.items():
            assert item.foil
            words = self._words.find_words(self._texts[row])
            if (item.word in words) == (item.foil.word in words):
                return {}
            coded[row] = item.word in words
        return coded

    def _encode_by_correct_key(
        self, rows: list[int], meanings: Mapping[str, bool]
    ) -> dict[int, bool]:
        """Code keys by the columns `correct` and `correct_key` of a trial list, if they suffice."""
        table = self._table
        participants, answers, keys = table["participant"], table["correct"], table["correct_key"]
        codes: dict[str, dict[str, bool]] = {}
        for row in rows:
            answer, key = answers[row].casefold(), read_label(keys[row]).casefold()
            # In jsPsych, a `correct` of true or false is the accuracy of the response.
            if key and answer in meanings and answer in ("yes", "no", *_SIDES):
                codes.setdefault(participants[row], {})[key] = meanings[answer]
        coded = {}
        for row in rows:
            value = codes.get(participants[row], {}).get(self._texts[row].casefold())
            if value is None:
                return {}
            coded[row] = value
        return coded

    def _compare_keys(self, rows: list[int], key: str, option_name: str) -> dict[int, bool]:
        """Return whether each response is `key`, or the row's value in the column called `key`."""
        texts = {row: self._texts[row].casefold() for row in rows}
        first_rows = {text: row for row, text in reversed(texts.items())}
        if len(first_rows) > 2:
            values = list(texts.values())
            rarest = min(first_rows, key=values.count)
            title = f"the test trials have more than two responses: {self._list_values(rows)}"
            hint = "recode or delete the other responses, or select the test trials with `--where`"
            span = self._table.get_span(first_rows[rarest], "response")
            raise create_error("invalid-response", title, span, hint)
        keys = [key] * len(self._table)
        index = find_named_column(self._table.names, key)
        if key.casefold() not in first_rows and index is not None:
            keys = list(map(read_label, self._table[index]))
        for row in rows:
            if keys[row].casefold() not in first_rows:
                title = (
                    f"`--{option_name}` gives `{keys[row]}`, but the responses are "
                    f"{self._list_values(rows)}"
                )
                raise create_error("invalid-response", title, self._table.get_span(row, "response"))
        return {row: texts[row] == keys[row].casefold() for row in rows}

    def _is_target_first(self, row: int, item: Item) -> bool:
        table = self._table
        if "left" in table and (words := self._words.find_words(table["left"][row])):
            return item.word in words
        position = read_label(table["position"][row]).casefold() if "position" in table else ""
        if position not in _POSITIONS:
            title = "the response names a side, but this row does not give the side of the target"
            hint = "add a column `position` with 1 or 2, or the columns `left` and `right`"
            raise create_error("missing-position", title, table.get_span(row, "response"), hint)
        return _POSITIONS[position]

    def _list_values(self, rows: list[int]) -> str:
        return format_list(f"`{text}`" for text in sorted({self._texts[row] for row in rows}))

    def _create_ambiguity_error(self, rows: list[int], meaning: str, flag: str) -> PhonError:
        title = f"cannot determine which response {meaning}: there are {self._list_values(rows)}"
        hint = (
            f"give `{flag} VALUE`, or `{flag} COLUMN` if a column has that value for each "
            "participant"
        )
        span = self._table.get_span(rows[0], "response")
        return create_error("ambiguous-response", title, span, hint)
