"""Is one model really better than another? Each test returns a small frame."""

from polars_eval.compare.curves import delong, dominance
from polars_eval.compare.labels import mcnemar
from polars_eval.compare.scores import corrected_t, friedman

__all__ = ["corrected_t", "delong", "dominance", "friedman", "mcnemar"]
