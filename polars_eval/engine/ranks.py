"""The values at given ranks of a column, found by counting, so that none is ever gathered."""

from __future__ import annotations

import functools

import numpy as np
from numpy.typing import NDArray

from polars_eval.engine.blocks import Blocks

_SIGN = np.int64(-(2**63))


def rising_bits(values: NDArray[np.float64]) -> NDArray[np.uint64]:
    """Integers that are in the order of some Float64 values."""
    bits = (values + 0.0).view(np.int64)
    bits ^= (bits >> 63) | _SIGN
    return bits.view(np.uint64)


def at_ranks(blocks: Blocks[NDArray[np.uint64]], ranks: NDArray[np.int64]) -> NDArray[np.float64]:
    """From blocks that each hold sorted `rising_bits`. Each pass settles some more bits."""
    width = 8 if len(ranks) <= 64 else 2
    found = np.zeros(len(ranks), np.uint64)
    for shift in range(64 - width, -1, -width):
        probes = found[:, None] + (np.arange(1 << width, dtype=np.uint64) << np.uint64(shift))
        below = blocks.total(functools.partial(_below, probes))
        found = probes[np.arange(len(ranks)), (below <= ranks[:, None]).sum(axis=1) - 1]
    bits = found.view(np.int64)
    return (bits ^ ((~bits >> 63) | _SIGN)).view(np.float64)


def _below(probes: NDArray[np.uint64], ordered: NDArray[np.uint64]) -> NDArray[np.int64]:
    return np.searchsorted(ordered, probes)
