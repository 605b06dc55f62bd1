"""Array types, conversions between bit masks and arrays, and small array algorithms."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]
type FloatType = type[np.floating[Any]]


def unpack_masks(masks: Sequence[int], width: int) -> Bools:
    """Convert bit masks to a boolean array [mask, width], with bit i in column i."""
    byte_count = width // 8 + 1
    packed = np.frombuffer(
        b"".join([mask.to_bytes(byte_count, "little") for mask in masks]), np.uint8
    )
    return np.unpackbits(
        packed.reshape(-1, byte_count), axis=1, count=width, bitorder="little"
    ).view(bool)


def pack_masks(rows: Bools) -> list[int]:
    """Convert each row of a boolean array to a bit mask, with column i in bit i."""
    if rows.shape[1] < 64:
        return list((rows @ (1 << np.arange(rows.shape[1]))).tolist())
    packed = np.packbits(rows, axis=1, bitorder="little")
    return [int.from_bytes(row.tobytes(), "little") for row in packed]


def list_set_bits(mask: int) -> list[int]:
    """Return the indices of the set bits of `mask`, in ascending order."""
    return [bit for bit in range(mask.bit_length()) if mask >> bit & 1]


def refine_partition(blocks: Sequence[int], mask: int) -> list[int]:
    """Split each bit mask in `blocks` into its non-empty parts inside and outside `mask`."""
    parts = (part for block in blocks for part in (block & mask, block & ~mask))
    return [part for part in parts if part]


def sum_by_index(indices: Ints, values: Floats, size: int) -> Floats:
    """Return [size], where element i is the sum of `values[indices == i]`."""
    return np.asarray(np.bincount(indices, values, size), np.float64)


def find_unique_rows(rows: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    """Return the unique rows, compared by their bytes, and the inverse index of each input row."""
    keys = np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}").ravel()
    _, first_indices, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return rows[first_indices], inverse


def find_keys(keys: Ints, queries: Ints) -> Ints:
    """Return the index of each of `queries` in the sorted, non-empty `keys`, or −1."""
    indices = np.searchsorted(keys, queries).clip(max=len(keys) - 1)
    indices[keys[indices] != queries] = -1
    return indices


def draw_categorical(weights: Floats, uniforms: Floats, rows: Ints | None = None) -> Ints:
    """Draw one category for each of `uniforms`, which lie in [0, 1), by inverting the CDF.

    `weights` need not be normalized. It is [category] if all draws share a distribution, and
    otherwise [draw, category], or [row, category] with `rows` giving the row of each draw.
    """
    cumulative = weights.cumsum(axis=-1)
    if cumulative.ndim == 1:
        return np.asarray(np.searchsorted(cumulative, uniforms * cumulative[-1], "right"))
    # Branchless binary search in the row of each draw, for the first sum above its threshold.
    width = cumulative.shape[1]
    starts = (np.arange(len(cumulative)) if rows is None else rows) * width
    thresholds = uniforms * cumulative.take(starts + (width - 1))
    indices = np.broadcast_to(starts, thresholds.shape)
    while width > 1:
        half = width // 2
        indices = indices + half * (cumulative.take(indices + (half - 1)) <= thresholds)
        width -= half
    return np.asarray(indices - starts)


def log(values: Floats) -> Floats:
    """Return the natural logarithm, without a warning for log(0) = −inf."""
    with np.errstate(divide="ignore"):
        return np.log(values)
