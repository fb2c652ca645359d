"""The only source of randomness in splitting. A draw depends on what is drawn for, never when."""

from __future__ import annotations

import hashlib
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from polars_eval.engine.hashing import Hashes, scramble


class Draws(NamedTuple):
    """Independent draws for each method, seed, repeat and purpose."""

    method: str
    seed: int
    repeat: int

    def of(self, ids: Hashes, purpose: str = "rows") -> Hashes:
        """A 64-bit draw for each id. Different ids never get the same one."""
        text = f"{self.method}/{self.seed}/{self.repeat}/{purpose}"
        salt = hashlib.blake2b(text.encode(), digest_size=8).digest()
        return scramble(ids, int.from_bytes(salt, "big"))

    def uniform(self, ids: Hashes, purpose: str) -> NDArray[np.float64]:
        """A number from 0 up to 1 for each id."""
        return (self.of(ids, purpose) >> np.uint64(11)).view(np.int64) * 2.0**-53

    def order(self, ids: Hashes, purpose: str) -> NDArray[np.int64]:
        """A random order of distinct ids."""
        return np.argsort(self.of(ids, purpose))


def positions(start: int, count: int) -> Hashes:
    """The ids of things that are known by their position."""
    return np.arange(start, start + count, dtype=np.uint64)
