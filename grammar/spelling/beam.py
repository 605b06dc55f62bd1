"""Beam search for the most probable graphone sequences that cover each of many inputs at once."""

from typing import NamedTuple

import numpy as np

from phonlang.grammar.arrays import Floats, Ints
from phonlang.grammar.evaluation.kneser_ney import KneserNey

BEAM_WIDTH = 12
# A hypothesis is dropped if its log probability is this far below the best for its input.
_MAX_DEFICIT = 10.0
# The maximum number of successive arcs that consume no input.
_MAX_EMPTY_ARCS = 2


class Arcs(NamedTuple):
    """The graphones that can start at one position. Input i has `bounds[i]` to `bounds[i + 1]`."""

    bounds: Ints
    graphones: Ints
    sizes: Ints


class Hypotheses(NamedTuple):
    """`contexts` is [order, hypothesis], and `paths` is [step, hypothesis], padded with −1."""

    inputs: Ints
    positions: Ints
    scores: Floats
    contexts: Ints
    paths: Ints

    def take(self, indices: Ints) -> Hypotheses:
        return Hypotheses(*(array[..., indices] for array in self))  # type: ignore[arg-type]


def search_paths(
    model: KneserNey, lengths: Ints, arcs_by_position: list[Arcs], empty_graphones: Ints
) -> Hypotheses:
    """Return the complete hypotheses, scored with their final word edge.

    Input i has `lengths[i]` positions. `empty_graphones` consume no input, and can occur anywhere.
    """
    count = len(lengths)
    zeros = np.zeros(count, np.intp)
    pending = Hypotheses(
        inputs=np.arange(count),
        positions=zeros,
        scores=np.zeros(count),
        contexts=model.create_initial_contexts(count),
        paths=np.zeros((0, count), np.intp),
    )
    empty_arcs = Arcs(
        np.arange(count + 1) * len(empty_graphones),
        np.tile(empty_graphones, count),
        zeros.repeat(len(empty_graphones)),
    )
    complete = []
    for position in range(len(arcs_by_position) + 1):
        is_current = pending.positions == position
        layers = [_prune(pending.take(np.flatnonzero(is_current)))]
        for _ in range(_MAX_EMPTY_ARCS if len(empty_graphones) else 0):
            layers.append(_expand(model, layers[-1], empty_arcs, layers[0]))
        current = _prune(_concatenate(layers))
        is_complete = lengths[current.inputs] == position
        complete.append(current.take(np.flatnonzero(is_complete)))
        if position < len(arcs_by_position):
            current = current.take(np.flatnonzero(~is_complete))
            successors = _expand(model, current, arcs_by_position[position])
            pending = _concatenate([pending.take(np.flatnonzero(~is_current)), successors])
    result = _concatenate(complete)
    indices = np.arange(len(result.inputs))
    edges = np.full_like(indices, model.symbol_count - 1)
    probabilities = model.predict_symbols(result.contexts, indices, edges)
    return result._replace(scores=result.scores + np.log(probabilities))


def _expand(
    model: KneserNey, parents: Hypotheses, arcs: Arcs, competitors: Hypotheses | None = None
) -> Hypotheses:
    """Return the best extensions of `parents` by one arc. `competitors` share the beam."""
    arc_counts = np.diff(arcs.bounds)[parents.inputs]
    rows = np.arange(len(arc_counts)).repeat(arc_counts)
    offsets = arcs.bounds[parents.inputs] - (arc_counts.cumsum() - arc_counts)
    arc_indices = offsets[rows] + np.arange(len(rows))
    graphones, sizes = arcs.graphones[arc_indices], arcs.sizes[arc_indices]
    scores = parents.scores[rows] + np.log(model.predict_symbols(parents.contexts, rows, graphones))
    groups = parents.inputs[rows] * (int(sizes.max(initial=0)) + 1) + sizes
    best_scores = np.full(max(len(arcs.bounds), int(groups.max(initial=0)) + 1), -np.inf)
    if competitors:
        np.maximum.at(best_scores, competitors.inputs, competitors.scores)
    beam_indices = _select_beams(groups, scores, best_scores)
    children = parents.take(rows[beam_indices])
    return Hypotheses(
        inputs=children.inputs,
        positions=children.positions + sizes[beam_indices],
        scores=scores[beam_indices],
        contexts=model.extend_contexts(children.contexts, graphones[beam_indices]),
        paths=np.vstack([children.paths, graphones[beam_indices]]),
    )


def _prune(hypotheses: Hypotheses) -> Hypotheses:
    best_scores = np.full(int(hypotheses.inputs.max(initial=0)) + 1, -np.inf)
    return hypotheses.take(_select_beams(hypotheses.inputs, hypotheses.scores, best_scores))


def _select_beams(groups: Ints, scores: Floats, best_scores: Floats) -> Ints:
    """Return the indices of the best `scores` in each group. `best_scores` is updated in place."""
    np.maximum.at(best_scores, groups, scores)
    deficits = best_scores[groups] - scores
    indices = np.flatnonzero(deficits < _MAX_DEFICIT)
    indices = indices[np.lexsort((deficits[indices], groups[indices]))]
    ranks = np.arange(len(indices)) - np.searchsorted(groups[indices], groups[indices])
    return indices[ranks < BEAM_WIDTH]


def _concatenate(parts: list[Hypotheses]) -> Hypotheses:
    step_count = max(len(part.paths) for part in parts)
    paths = [
        np.vstack([part.paths, np.full((step_count - len(part.paths), len(part.inputs)), -1)])
        for part in parts
    ]
    return Hypotheses(
        inputs=np.concatenate([part.inputs for part in parts]),
        positions=np.concatenate([part.positions for part in parts]),
        scores=np.concatenate([part.scores for part in parts]),
        contexts=np.hstack([part.contexts for part in parts]),
        paths=np.hstack(paths),
    )
