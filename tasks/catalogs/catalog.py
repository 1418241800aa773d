"""A catalog in memory: clean columns, with the rows of one star marked."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from tasks.catalogs.formats.base import concatenate
from tasks.catalogs.identity import number_stars
from tasks.catalogs.reading import Paths, as_paths, metadata_of, naming, read_schema, read_table
from tasks.inference.columns import ColumnMapping, ColumnSettings, resolve_mapping
from tasks.inference.errors import InputError
from tasks.inference.model import Columns, Needs


@dataclass(frozen=True)
class Catalog:
    stars: Columns
    ids: pa.Array | None
    mapping: ColumnMapping  # of the first file
    digest: str  # SHA-256 of `stars`, so the same in every format
    metadata: dict[str, str]  # the files' own key-values, with keys in lower case
    simulated: bool
    example: pa.Table  # the first rows as the file has them


def load_catalog(paths: Paths, needs: Needs, settings: ColumnSettings | None = None) -> Catalog:
    """Read one file or several. Later files may spell the first one's columns in another layout."""
    parts: list[_Part] = []
    for path in as_paths(paths):
        first = parts[0].mapping if parts else None
        schema = read_schema(path)
        with naming(path):
            asked = _with_identity(replace(needs, bands=first.bands) if first else needs)
            mapping = resolve_mapping(schema, asked, settings, first)
            parts.append(_part(read_table(path, mapping.source_columns), mapping))
    with naming(", ".join(map(str, as_paths(paths)))):
        return _joined(parts)


def catalog_from_table(table: pa.Table, needs: Needs, settings: ColumnSettings | None = None) -> Catalog:
    return _joined([_part(table, resolve_mapping(table.schema, _with_identity(needs), settings))])


@dataclass(frozen=True)
class _Part:
    stars: Columns
    ids: pa.Array | None
    mapping: ColumnMapping
    metadata: dict[str, str]
    rows: int
    example: pa.Table


def _with_identity(needs: Needs) -> Needs:
    return replace(needs, optional=(*needs.optional, "ra", "dec", "star"))


def _part(table: pa.Table, mapping: ColumnMapping) -> _Part:
    return _Part(
        mapping.extract(table),
        mapping.identifiers(table),
        mapping,
        metadata_of(table.schema),
        len(table),
        table.take(np.arange(min(len(table), 3))),
    )


def _joined(parts: list[_Part]) -> Catalog:
    rows = sum(part.rows for part in parts)
    if not rows:
        raise InputError("The catalog has no rows.")
    stars, ids, mapping = dict(parts[0].stars), parts[0].ids, parts[0].mapping
    if len(parts) > 1:
        names = dict.fromkeys(name for part in parts for name in part.stars)
        stars = {
            name: np.concatenate([_column(part, name, i) for i, part in enumerate(parts)]) for name in names
        }
        if any(part.ids is not None for part in parts):
            tables = [pa.table({"id": pa.nulls(p.rows) if p.ids is None else p.ids}) for p in parts]
            ids = concatenate(tables).column(0).combine_chunks()
    # Each file numbers its own stars, so only the marks of a single file are complete.
    marked = "star" in stars and len(parts) == 1
    stars["star"] = number_stars(
        stars, None if marked else ids, () if marked else mapping.bands, rows, by_position=not marked
    )
    metadata = {key: value for part in reversed(parts) for key, value in part.metadata.items()}
    simulated = any(part.metadata.get("simulated", "").lower() not in ("", "false", "0") for part in parts)
    return Catalog(stars, ids, mapping, _digest(stars), metadata, simulated, parts[0].example)


def _column(part: _Part, name: str, number: int) -> np.ndarray:
    if name == "star":
        return part.stars.get(name, np.arange(part.rows)) + (number << 40)
    return part.stars.get(name, np.full(part.rows, "" if name in ("survey", "status") else np.nan))


def _digest(stars: Columns) -> str:
    digest = hashlib.sha256()
    for name in sorted(stars):
        digest.update(f"{name}:{len(stars[name])}:".encode())
        digest.update(np.ascontiguousarray(stars[name]).view(np.uint8).data)
    return digest.hexdigest()
