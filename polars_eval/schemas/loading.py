"""Loading a contract from a Python file, such as `schemas/iris.py:Iris`."""

from __future__ import annotations

import importlib.util
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from polars_eval.errors import UsageError
from polars_eval.schemas.roles import as_schema
from polars_eval.wording import listing

if TYPE_CHECKING:
    from polars_eval.schemas.roles import Schema


def load_schema(path: str | os.PathLike[str]) -> Schema:
    """Run a Python file such as `schemas/iris.py:Iris`, and return the schema that is named.

    The name can be left out if the file defines only one.
    """
    import pandera.polars as pa
    from pandera.errors import SchemaInitError

    reference = os.fspath(path)
    file, _, name = (reference, "", "") if reference.endswith(".py") else reference.rpartition(":")
    path = Path(file).expanduser()
    spec = importlib.util.spec_from_file_location(f"_contract_{path.stem}", path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise UsageError(
            f"`schema` must be a Python file and a class in it, as in schemas/iris.py:Iris, but "
            f"there is no such file in {reference!r}."
        )
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.absolute().parent))
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise UsageError(
            f"The schema file {file!r} fails: {type(error).__name__}: {error}"
        ) from None
    found: dict[str, Schema] = {
        key: value
        for key, value in vars(module).items()
        if isinstance(value, pa.DataFrameSchema)
        or (
            isinstance(value, type)
            and issubclass(value, pa.DataFrameModel)
            and (key == name or value.__module__ == spec.name)
        )
    }
    if name in found or (not name and len(found) == 1):
        try:
            schema = found[name or next(iter(found))]
            as_schema(schema)
            return schema
        except (TypeError, SchemaInitError) as error:
            raise UsageError(f"The schema in {file!r} is not valid: {error}") from None
    raise UsageError(
        f"`schema` must name one schema in {file!r}, after a colon. "
        f"It has {listing(list(found)) or 'none'}."
    )
