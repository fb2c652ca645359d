"""The exceptions and the warning that the library raises."""

from __future__ import annotations

import polars as pl


class EvalError(ValueError):
    """An argument or the data breaks a rule. The message gives the rule and the remedy."""


class UsageError(EvalError):
    """An argument is wrong, rather than the data. The command line exits with 2 for these."""


class ValidationError(EvalError):
    """The data does not meet its schema.

    Attributes:
        failures: One row per failed check: `column`, `check`, `rows` and `examples`.
    """

    def __init__(self, message: str, failures: pl.DataFrame | None = None) -> None:
        super().__init__(message)
        self.failures = pl.DataFrame() if failures is None else failures


class LeakageError(EvalError):
    """A sample, a group or the future is on both sides of a split.

    Attributes:
        findings: The rows of `audit` whose severity is `error`.
    """

    def __init__(self, message: str, findings: pl.DataFrame | None = None) -> None:
        super().__init__(message)
        self.findings = pl.DataFrame() if findings is None else findings


class EvalWarning(UserWarning):
    """The result is right, but probably not what was hoped for."""
