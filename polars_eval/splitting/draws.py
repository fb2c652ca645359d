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

    def uniform(self, ids: Hashes, purpose: str) -> NDArray[np.floating]:
        """A number from 0 up to 1 for each id."""
        return (self.of(ids, purpose) >> np.uint64(11)).view(np.int64) * 2.0**-53

    def binomial(self, trials: int, top: int, bottom: int, purpose: str) -> int:
        """The successes among trials of chance `top / bottom`, at two random bits a trial.

        A trial succeeds if its random binary fraction is below the chance. At each binary digit,
        the trials whose digit differs from that of the chance are settled, and the rest go on.
        """
        successes = digit = 0
        while trials > 4096:
            words = self.of(positions(0, trials // 32 + 1), f"{purpose} {digit}") >> np.uint64(32)
            words[-1] >>= np.uint64(32 - trials % 32)
            settled = int(np.bitwise_count(words).sum())
            is_one, top = divmod(2 * top, bottom)
            successes, trials, digit = successes + settled * is_one, trials - settled, digit + 1
        return successes + int((self.uniform(positions(0, trials), purpose) < top / bottom).sum())

    def order(self, ids: Hashes, purpose: str) -> NDArray[np.int64]:
        """A random order of distinct ids."""
        return np.argsort(self.of(ids, purpose))


def positions(start: int, count: int) -> Hashes:
    """The ids of things that are known by their position."""
    return np.arange(start, start + count, dtype=np.uint64)
