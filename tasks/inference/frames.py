"""Predicts for stars in memory, as Python code and the scoring server hand them over."""

import functools
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .columns import ColumnMapping, layouts
from .errors import InputError
from .fields import with_plain_text
from .prediction import Predictor
from .storage import StoredModel

MOST_RECORDS = 100_000

_LARGEST_EXACT_FLOAT = 2**53
_FEW_ROWS = 100
_ROWS_AT_ONCE = 32_768
_POSITIONS = {name.casefold() for pair in (*layouts.EQUATORIAL, *layouts.GALACTIC) for name in pair}


class FramePredictor:
    """Takes a DataFrame, a dict of columns, a list of records, or an Arrow or astropy table."""

    def __init__(self, stored: StoredModel) -> None:
        self.stored = stored
        self._predictor = Predictor(stored)
        self._plain_schema = with_plain_text(self._predictor.schema)
        self._mapping_for = functools.lru_cache(maxsize=32)(self._predictor.mapping_for)

    def predict(self, stars: Any) -> pd.DataFrame:
        """A row for each star, under the index of `stars`, with NaN for what cannot be estimated."""
        frame = _as_frame(stars)
        table = _as_table(frame)
        mapping = self._mapping_for(table.schema)
        results = self._results(table, mapping).cast(self._plain_schema).to_pandas().set_axis(frame.index)
        kept = frame.rename(columns=str)[list(mapping.kept_columns)]
        return pd.concat([kept, results], axis=1)

    def predict_records(self, stars: Any) -> list[dict[str, Any]]:
        """The same as JSON values. Identifiers are text, since JavaScript would round long ones."""
        frame = _as_frame(stars)
        if len(frame) > MOST_RECORDS:
            raise InputError(f"A request may hold {MOST_RECORDS:,} stars, but this one has {len(frame):,}.")
        table = _as_table(frame)
        mapping = self._mapping_for(table.schema)
        columns = {
            name: table[name] if name.casefold() in _POSITIONS else _as_identifiers(name, table[name])
            for name in mapping.kept_columns
        }
        results = self._results(table, mapping)
        columns |= zip(results.column_names, results.columns, strict=True)
        values = [[_finite(cell) for cell in column.to_pylist()] for column in columns.values()]
        return [dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True)]

    def _results(self, table: pa.Table, mapping: ColumnMapping) -> pa.Table:
        starts = range(0, max(table.num_rows, 1), _ROWS_AT_ONCE)
        parts = [self._predictor.predict(table.slice(start, _ROWS_AT_ONCE), mapping) for start in starts]
        return pa.concat_tables(parts)


def _as_frame(stars: Any) -> pd.DataFrame:
    if isinstance(stars, pd.DataFrame):
        return stars
    if hasattr(stars, "to_pandas"):
        return stars.to_pandas()
    if isinstance(stars, dict):
        if all(np.ndim(value) == 0 for value in stars.values()):
            stars = [{name: np.asarray(value).item() for name, value in stars.items()}]
        else:
            stars = {name: list(value) if np.ndim(value) > 1 else value for name, value in stars.items()}
    try:
        return pd.DataFrame(stars)
    except (ValueError, TypeError) as error:
        raise InputError(f"The stars must be a table with named columns: {error}") from None


def _as_table(frame: pd.DataFrame) -> pa.Table:
    # Making a Series of each column would cost more than the estimate of a few stars.
    columns = frame.to_numpy(object).T if len(frame) <= _FEW_ROWS else (c.values for _, c in frame.items())
    return pa.Table.from_arrays(list(map(_as_array, columns)), names=list(map(str, frame.columns.tolist())))


def _as_array(values: Any) -> pa.Array:
    if isinstance(values, np.ndarray) and not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder("="))
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError):  # cells of mixed types
        texts = [str(cell).encode(errors="replace") for cell in values]
        return pa.array(texts, pa.string(), mask=pd.isna(values))


def _as_identifiers(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_nested(column.type):
        raise InputError(f"The identifiers in {name!r} must be whole numbers or text.")
    if pa.types.is_floating(column.type) and (pc.max(pc.abs(column)).as_py() or 0) >= _LARGEST_EXACT_FLOAT:
        raise InputError(
            f"The identifiers in {name!r} arrived as floating-point numbers and have lost digits. "
            "Send them as JSON strings, or leave none of them blank."
        )
    if pa.types.is_floating(column.type):  # as whole numbers arrive when some are blank
        return pa.chunked_array([[c if c is None else f"{c:.16g}" for c in column.to_pylist()]], pa.string())
    return column.cast(pa.string())


def _finite(cell: Any) -> Any:
    return None if isinstance(cell, float) and cell - cell != 0 else cell
