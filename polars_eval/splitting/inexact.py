"""`exact=False`: one pass, in which a row's part follows from its key or group and the seed."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np
import polars as pl

from polars_eval.arguments import Frame
from polars_eval.engine import hashing
from polars_eval.engine.blocks import parallel
from polars_eval.engine.codes import Integers, distinct
from polars_eval.engine.hashing import Hashes
from polars_eval.engine.plan import inspect
from polars_eval.engine.rows import BLOCK_ROWS, Batch, Source, concat, stream, transform
from polars_eval.errors import EvalError
from polars_eval.names import cols, pick
from polars_eval.splitting.attach import Added, Splitter, as_column
from polars_eval.splitting.identity import identify
from polars_eval.splitting.request import Request
from polars_eval.splitting.sizes import Layout, Parts
from polars_eval.splitting.survey import count_nulls, inside_mask, refuse_empty, refuse_nulls
from polars_eval.wording import plural

_SAMPLE = 4096
_FALSE_ALARM = 1e-7


def attach_inexact(frame: Frame, asked: Request, layout: Layout) -> Frame:
    """Assign each row as it streams by. The sizes are checked when the last row has passed."""
    plan = inspect(frame)
    identify(asked, plan.facts)
    rule = _Rule(asked, layout)

    def replay(names: Sequence[str]) -> Iterator[pl.DataFrame]:
        needed = [name for name in asked.dtypes if name in {*names, *asked.deciding}]
        source = plan.in_memory
        sample = _Sample()
        for piece in stream(frame.lazy().select(cols(needed))) if source is None else [source]:
            if piece.height:
                refuse_nulls(asked, count_nulls(piece, asked))
                blocks = pick(piece, asked.deciding).iter_slices(BLOCK_ROWS)
                added = list(parallel(lambda block: rule.assign(block, sample), blocks))
                yield piece.hstack(concat(added).rechunk())
        rule.check_sizes(sample.ids())

    dtypes = {**asked.dtypes, **dict.fromkeys(asked.names, layout.dtype)}
    facts, splitter = asked.result_facts(plan.facts), Splitter(asked, rule.run, plan)
    return transform(frame, plan, asked.method, dtypes, facts, lambda: replay, details=splitter)


class _Sample:
    """A sample of the distinct keys or groups: those that come first once they are scattered."""

    _SCATTER = np.uint64(0xD1342543DE82EF95)
    _GATHER = np.uint64(pow(int(_SCATTER), -1, 2**64))

    def __init__(self) -> None:
        self._bar = np.uint64(2**64 - 1)
        self._pieces: list[Hashes] = [np.empty(0, np.uint64)]

    def add(self, ids: Hashes) -> None:
        scattered = ids * self._SCATTER
        first = distinct(scattered[scattered <= self._bar])[:_SAMPLE]
        self._pieces.append(first)
        if len(first) == _SAMPLE:
            self._bar = min(self._bar, first[-1])

    def ids(self) -> Hashes:
        return distinct(np.concatenate(self._pieces))[:_SAMPLE] * self._GATHER


class _Rule:
    def __init__(self, asked: Request, layout: Layout) -> None:
        self._asked = asked
        self._layout = layout
        self._shares = layout.shares() if isinstance(layout, Parts) else None

    def assign(self, block: pl.DataFrame, sample: _Sample) -> pl.DataFrame:
        asked = self._asked
        ids = hashing.hash_rows(pick(block, asked.group or asked.key))
        mask = inside_mask(block, asked)
        inside = None if mask is None else mask.to_numpy()
        sample.add(ids if inside is None else ids[inside])
        return pl.DataFrame(
            as_column(name, self._parts(ids, repeat), self._layout.dtype, inside)
            for repeat, name in enumerate(asked.names)
        )

    def run(self, rows: Source) -> Added:
        """As the streaming pass, for rows that are elsewhere."""

        def assign(batch: Batch) -> tuple[pl.DataFrame, Hashes]:
            refuse_nulls(self._asked, count_nulls(batch.frame, self._asked))
            own = _Sample()
            return self.assign(batch.frame, own), own.ids()

        assigned, sample = rows.blocks(self._asked.deciding, assign, hashes=False), _Sample()
        for ids in assigned.summaries(lambda item: item[1]):
            sample.add(ids)
        self.check_sizes(sample.ids())
        return lambda: assigned.view(lambda item: item[0])

    def _parts(self, ids: Hashes, repeat: int) -> Integers:
        draws = self._asked.draws(repeat).of(ids)
        if self._shares is None:
            return draws // np.uint64(2**64 // self._layout.count + 1)
        edges = itertools.accumulate(self._shares[:-1])
        first, *rest = ((draws >= np.uint64(int(edge * 2**64))).view(np.uint8) for edge in edges)
        return sum(rest, first)

    def check_sizes(self, ids: Hashes) -> None:
        """Raise if a part is far smaller than chance can explain."""
        asked, layout, size = self._asked, self._layout, len(ids)
        refuse_empty(size, asked)
        if self._shares is None and layout.count > size:
            return
        shares = self._shares or [Fraction(1, layout.count)] * layout.count
        bar = math.log(layout.count * len(asked.names) / _FALSE_ALARM)
        for repeat in range(len(asked.names)):
            counts = np.bincount(self._parts(ids, repeat).astype(np.int64), minlength=len(shares))
            for part, share in enumerate(map(float, shares)):
                seen = counts[part] / size
                if seen < 0.75 * share and size * _surprise(seen, share) > bar:
                    name = layout.names[part] if isinstance(layout, Parts) else f"fold {part}"
                    raise EvalError(
                        f"With `exact=False`, {name} got {seen:.1%} of a sample of "
                        f"{plural(size, 'group' if asked.group else 'key')}, where {share:.1%} "
                        f"was expected. These rows were probably chosen by an earlier split with "
                        f"the same `seed={asked.seed}`. Pass a different seed."
                    )


def _surprise(seen: float, share: float) -> float:
    """The Kullback-Leibler divergence, which bounds the chance of so low a count (Chernoff)."""
    pairs = ((seen, share), (1 - seen, 1 - share))
    return sum(p * math.log(p / q) for p, q in pairs if p > 0)
