"""Resolves the options `tier` and `by` to masks of segments."""

import re
from collections.abc import Sequence
from itertools import combinations

from attrs import frozen

from phonlang.dsl import printer, tree
from phonlang.dsl.diagnostics import PhonError, create_error, suggest_name
from phonlang.grammar.arrays import list_set_bits
from phonlang.grammar.constraints import compute_tier_mask
from phonlang.grammar.evaluation.similarity import sort_by_similarity
from phonlang.grammar.inventory import UNSPECIFIED, Inventory
from phonlang.grammar.slots import Matrix, Value, compute_description_mask
from phonlang.output.table import make_unique_name
from phonlang.specs.class_queries import compute_query_mask, parse_query
from phonlang.specs.notation import create_matrix_node
from phonlang.specs.position_keywords import SYLLABLE_TIER
from phonlang.specs.scope import Scope, normalize_name
from phonlang.specs.stress import compute_stressed_mask, find_unstressed_vowels

MAX_CLASSES = 300
_SEGMENT_KEYWORDS = ("segment", "segments")


@frozen
class SegmentClass:
    """A row and a column. `is_other` marks segments that lack a feature value or a listed class."""

    label: str
    mask: int
    is_other: bool = False


def resolve_tier_mask(scope: Scope, text: str | None) -> int:
    """Return the segments of a declared tier, or else of a class query, without the edge."""
    inventory = scope.inventory
    if text is None or not text.strip():
        return inventory.all_segments_mask
    name = normalize_name(text.strip())
    if name in scope.tier_nodes or (name == SYLLABLE_TIER and scope.has_syllables):
        mask = compute_tier_mask(scope.resolve_tier(tree.Name(name)), inventory)
    elif _is_unknown_name(scope, name):
        hint = suggest_name(name, [*scope.tier_nodes, *scope.class_nodes])
        example = f"[+{name}]" if name in inventory.features else "[+syllabic]"
        tiers = ", ".join(scope.tier_nodes) or "none"
        hint = hint or f'give a class, a matrix such as "{example}", or a declared tier ({tiers})'
        raise create_error("unknown-tier", f"unknown tier `{name}`", hint=hint)
    else:
        mask = _extend_to_stressed_forms(scope, text, compute_query_mask(scope, text))
    return mask & inventory.all_segments_mask


def partition_segments(scope: Scope, by: Sequence[str], mask: int) -> list[SegmentClass]:
    """Partition the segments of `mask`. Only a class that `by` lists can be empty."""
    inventory = scope.inventory
    nodes = [node for text in by if text.strip() for node in _parse_items(scope, text.strip())]
    features = [feature for node in nodes if (feature := _find_feature(scope, node))]
    if not nodes or (len(nodes) == 1 and _is_segment_keyword(scope, nodes[0])):
        _check_class_count(mask.bit_count())
        segments = sort_by_similarity(inventory, list_set_bits(mask))
        return [SegmentClass(inventory.segments[segment], 1 << segment) for segment in segments]
    if len(features) == len(nodes):
        return _partition_by_features(inventory, list(dict.fromkeys(features)), mask)
    _check_class_count(len(nodes))
    return _partition_by_classes(scope, " ".join(by), nodes, mask)


def _extend_to_stressed_forms(scope: Scope, text: str, mask: int) -> int:
    """Return `mask` with the stressed forms of each vowel that `text` names treated as that vowel.

    If `text` mentions stress, as a feature or on a vowel such as `ˈa` or `AH0`, return `mask`.
    """
    counterparts = find_unstressed_vowels(scope.inventory)
    names = {normalize_name(name) for name in re.findall(r"[^\s,{}\[\]]+", text)}
    segments = {scope.segmenter.find_segment(name) for name in names.difference(scope.class_nodes)}
    if re.search(r"(?i)stress|[A-Z]0", text) or not segments.isdisjoint(counterparts):
        return mask
    named_mask = sum(1 << segment for segment in segments if segment is not None)
    mask &= ~compute_stressed_mask(named_mask, counterparts)
    return mask | compute_stressed_mask(named_mask & mask, counterparts)


def _is_unknown_name(scope: Scope, text: str) -> bool:
    return text.isidentifier() and not scope.is_declared(tree.Name(text))


def _parse_items(scope: Scope, text: str) -> Sequence[tree.Description]:
    if text in scope.inventory.features or scope.is_declared(tree.Name(text)):
        return [tree.Name(text)]
    node = parse_query(text)
    # A list with `except` is one class.
    return [node] if scope.split_set(node)[1] else node.members


def _find_feature(scope: Scope, node: tree.Description) -> str | None:
    """Return the feature that `node` names, unless a declared class has the same name."""
    if not isinstance(node, tree.Name) or scope.find_declaration(node):
        return None
    name = normalize_name(node.text)
    return next((f for f in scope.inventory.features if normalize_name(f) == name), None)


def _is_segment_keyword(scope: Scope, node: tree.Description) -> bool:
    if not isinstance(node, tree.Name) or node.text not in _SEGMENT_KEYWORDS:
        return False
    return not scope.find_declaration(node) and not _find_feature(scope, node)


def _partition_by_features(
    inventory: Inventory, features: Sequence[str], mask: int
) -> list[SegmentClass]:
    """Return a class for each combination of values that a segment of `mask` has."""
    masks: dict[tuple[Value, ...], int] = {(): mask}
    for feature in features:
        masks = {
            (*terms, Value(feature, value)): subset
            for terms, superset in masks.items()
            for value in [*inventory.get_domain(feature), UNSPECIFIED]
            if (subset := superset & inventory.get_value_mask(feature, value))
        }
        _check_class_count(len(masks))
    return [
        SegmentClass(_format_values(terms), subset, any(t.value == UNSPECIFIED for t in terms))
        for terms, subset in masks.items()
    ]


def _format_values(terms: tuple[Value, ...]) -> str:
    if len(terms) == 1 and terms[0].value not in ("+", "-", UNSPECIFIED):
        return terms[0].value
    return printer.format_description(create_matrix_node(Matrix(terms)))


def _partition_by_classes(
    scope: Scope, text: str, nodes: Sequence[tree.Description], mask: int
) -> list[SegmentClass]:
    names = [n for n in nodes if isinstance(n, tree.Name) and _is_unknown_name(scope, n.text)]
    if names:
        raise _create_name_error(scope, min(names, key=lambda n: bool(_find_feature(scope, n))))
    classes = []
    for node in nodes:
        class_mask = compute_description_mask(
            scope.compile_fixed_description(node), scope.inventory
        )
        if class_mask & scope.inventory.edge:
            title = "`by` cannot have the word edge `#`"
            raise create_error("invalid-option", title, hint="select edges with `positions`")
        class_mask = _extend_to_stressed_forms(scope, text, class_mask)
        classes.append(SegmentClass(printer.format_description(node), class_mask & mask))
    classes = list(dict.fromkeys(classes))
    for first, second in combinations(classes, 2):
        if shared := scope.inventory.get_segment_names(first.mask & second.mask):
            title = f"`{first.label}` and `{second.label}` both contain {' '.join(shared)}"
            hint = f"a segment needs one class: write `{{{first.label} except {second.label}}}`"
            raise create_error("overlapping-classes", title, hint=hint)
    if other_mask := mask - sum(item.mask for item in classes):
        label = make_unique_name("other", (item.label for item in classes))
        classes.append(SegmentClass(label, other_mask, is_other=True))
    return classes


def _create_name_error(scope: Scope, node: tree.Name) -> PhonError:
    if _find_feature(scope, node) or node.text in _SEGMENT_KEYWORDS:
        title = f"`by` cannot combine `{node.text}` with its other items"
        hint = "list only features, or only classes and matrices, or `segment` alone"
        return create_error("invalid-option", title, hint=hint)
    features = scope.inventory.features
    hint = suggest_name(node.text, [*features, *scope.class_nodes, _SEGMENT_KEYWORDS[0]])
    hint = hint or f"the features are {', '.join(features)}"
    return create_error("unknown-name", f"unknown feature or class `{node.text}`", hint=hint)


def _check_class_count(class_count: int) -> None:
    if class_count > MAX_CLASSES:
        title = f"a table of {class_count:,} classes exceeds the limit of {MAX_CLASSES}"
        hint = "group the segments with `by`, or select fewer with `tier`"
        raise create_error("limit-exceeded", title, hint=hint)
