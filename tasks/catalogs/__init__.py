"""Reading catalogs, matching them, and building training samples from them."""

from tasks.catalogs.catalog import Catalog, catalog_from_table, load_catalog
from tasks.catalogs.matching import Matches, match_identifiers, match_positions
from tasks.catalogs.reading import (
    count_rows,
    is_simulated,
    iter_batches,
    read_metadata,
    read_schema,
    read_table,
)

__all__ = [
    "Catalog",
    "Matches",
    "catalog_from_table",
    "count_rows",
    "is_simulated",
    "iter_batches",
    "load_catalog",
    "match_identifiers",
    "match_positions",
    "read_metadata",
    "read_schema",
    "read_table",
]
