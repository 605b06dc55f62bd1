"""The IPA symbols that letters and digraphs of Latin orthographies usually stand for."""

from collections.abc import Iterable
from unicodedata import normalize

from phonlang.dsl.tokens import is_bare_name, quote
from phonlang.grammar.wording import format_list
from phonlang.words.characters import STRESS_MARKS

# The usual values in Epitran's maps of Latin-script orthographies. The first is the suggestion.
_IPA_SYMBOLS = {
    letters: tuple(symbols)
    for letters, *symbols in map(
        str.split,
        """
        ö ø, ü y, ä æ, ë ə, å o, ı ɯ, ő øː, ű yː, ā aː, ē eː, ī iː, ō oː, ū uː,
        y j, j d͡ʒ ʒ, c k t͡s t͡ʃ, ç t͡ʃ s,
        sh ʃ, sch ʃ, ş ʃ, ș ʃ, sj ʃ, sz ʂ s, ś ɕ, zh ʒ, ź ʑ, ch t͡ʃ x ʃ, cz t͡ʂ, ć t͡ɕ, dj d͡ʒ,
        ph f pʰ, th tʰ θ, þ θ, dh ð, kh kʰ x, gh ɣ, ğ ɣ,
        ng ŋ, ng' ŋ, ny ɲ, nh ɲ, gn ɲ, ñ ɲ, ń ɲ, ň ɲ ŋ, lh ʎ, ł w ɫ
        """.split(","),  # noqa: SIM905
    )
}


def get_letters(symbol: str) -> str:
    """Return `symbol` in NFC, without its stress and length marks."""
    return normalize("NFC", symbol.lstrip(STRESS_MARKS).rstrip("ː:"))


def get_ipa_symbols(symbol: str) -> tuple[str, ...]:
    """Return the IPA symbols that `symbol` may spell, or () if it has no orthographic use."""
    return _IPA_SYMBOLS.get(get_letters(symbol), ())


def format_spelling_hint(symbols: Iterable[str]) -> str:
    """Suggest an IPA symbol and a `spelling` row for each of `symbols`."""
    replacements, rows = [], []
    for letters in dict.fromkeys(map(get_letters, symbols)):
        first, *other_symbols = _IPA_SYMBOLS[letters]
        alternatives = (
            f" (or {', '.join(f'`{other}`' for other in other_symbols)})" if other_symbols else ""
        )
        replacements.append(f"`{first}`{alternatives} for `{letters}`")
        rows.append(f"{first} -> {letters if is_bare_name(letters) else quote(letters)}")
    return (
        f"if this is orthography, write {format_list(replacements, len(replacements))}, "
        f"and add `spelling {{ {', '.join(rows)} }}`"
    )
