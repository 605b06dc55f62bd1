"""The sampler's arrays, preallocated so that the compiled code allocates nothing.

A cluster is a set of tokens that share a template. Tokens of one length form a bucket with its own
range of `order`, which lists the bucket's active clusters and then its free ones.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonlang.grammar.arrays import Floats, Ints
from phonlang.grammar.paim.prior import ClassPrior
from phonlang.grammar.words import Words

type Records = NDArray[Any]

# The number of temporary clusters that a split-merge move needs.
_SPARE_CLUSTER_COUNT = 2
# The columns of a chain's trace.
TRACE_COLUMNS = ("log probability", "templates", "alpha", "p", "q")
# α ~ Gamma(shape, rate). p and q are uniform.
ALPHA_SHAPE, ALPHA_RATE = 2.0, 4.0


class EncodedWords(NamedTuple):
    """Word and segment records. "previous" is the position of the last equal segment, or −1."""

    words: Records
    segments: Records


class SamplerState(NamedTuple):
    parameters: Records
    classes: Records
    supersets: NDArray[np.int32]
    join: NDArray[np.int32]
    class_priors: Floats
    memo: Records
    buckets: Records
    order: Ints
    clusters: Records
    slots: Records
    counts: NDArray[np.int32]


class ScratchBuffers(NamedTuple):
    weights: Floats
    token_rows: Ints
    sides: Ints


def _allocate_records(count: int, integer_fields: str, float_fields: str = "") -> Records:
    fields = [(name, "i8") for name in integer_fields.split()] + [
        (name, "f8") for name in float_fields.split()
    ]
    return np.zeros(count, np.dtype(fields, align=True))


def encode_words(words: Words) -> EncodedWords:
    records = _allocate_records(len(words), "start length cluster hash_key word_type repeated")
    records["start"], records["length"] = words.starts, words.lengths
    records["cluster"] = -1
    first_rows: dict[tuple[int, ...], int] = {}
    # A word type is identified by the row of its first token.
    records["word_type"] = [first_rows.setdefault(form, row) for row, form in enumerate(words)]
    records["repeated"] = np.bincount(records["word_type"])[records["word_type"]] > 1
    # A slot's signature is the sum of hash_key × segment over a cluster's tokens. Slots that are
    # equal in every token have equal signatures. Other slots collide with probability about 2⁻⁴⁰.
    records["hash_key"] = np.random.default_rng(0).integers(1, 2**40, len(words))
    segment_records = _allocate_records(len(words.symbols), "segment previous")
    segment_records["segment"], segment_records["previous"] = words.symbols, -1
    word_indices = words.compute_symbol_rows()
    order = np.lexsort((words.symbols, word_indices))
    previous_indices, next_indices = order[:-1], order[1:]
    is_repeat = (word_indices[previous_indices] == word_indices[next_indices]) & (
        words.symbols[previous_indices] == words.symbols[next_indices]
    )
    segment_records["previous"][next_indices[is_repeat]] = (
        previous_indices - words.starts[word_indices[previous_indices]]
    )[is_repeat]
    return EncodedWords(records, segment_records)


def create_empty_state(prior: ClassPrior, tokens: Words, log_lengths: Floats) -> SamplerState:
    """Allocate a state with a bucket per entry of `log_lengths`, for `tokens` sorted by length."""
    parameters = _allocate_records(1, "p_index greedy_sweeps", "alpha p q log_non_copy")

    classes = _allocate_records(len(prior.masks), "first last", "log_size")
    classes["first"], classes["last"] = prior.bounds[:-1], prior.bounds[1:]
    classes["log_size"] = np.log(prior.sizes)
    memo = _allocate_records(
        1 << min((1024 * len(tokens.symbols)).bit_length(), 18), "key", "value"
    )

    buckets = _allocate_records(
        len(log_lengths), "first_token tokens first active_count", "log_length_prior"
    )
    token_counts = np.bincount(tokens.lengths, minlength=len(buckets))
    capacities = np.where(
        token_counts > 0, token_counts + _SPARE_CLUSTER_COUNT, np.isfinite(log_lengths)
    )
    buckets["tokens"], buckets["first_token"] = token_counts, np.cumsum(token_counts) - token_counts
    buckets["first"], buckets["log_length_prior"] = np.cumsum(capacities) - capacities, log_lengths

    lengths = np.repeat(np.arange(len(buckets)), capacities)
    clusters = _allocate_records(len(lengths), "size start length order_index", "score")
    clusters["length"], clusters["start"] = lengths, np.cumsum(lengths) - lengths
    clusters["order_index"] = order = np.arange(len(lengths))
    slots = _allocate_records(int(lengths.sum()), "closure signature", "score")
    slots["closure"] = len(classes)
    counts = np.zeros((len(slots), prior.join.shape[1]), np.int32)
    return SamplerState(
        parameters=parameters,
        classes=classes,
        supersets=prior.supersets,
        join=prior.join,
        class_priors=prior.grid_probabilities,
        memo=memo,
        buckets=buckets,
        order=order,
        clusters=clusters,
        slots=slots,
        counts=counts,
    )


def allocate_scratch(state: SamplerState) -> ScratchBuffers:
    size = len(state.clusters) + 2 * state.join.shape[1]
    token_rows, sides = np.zeros((2, size), np.intp)
    return ScratchBuffers(np.zeros(size), token_rows, sides)
