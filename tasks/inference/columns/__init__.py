"""From a survey's own column names and sentinels to clean arrays in the plain layout."""

from .extinction import EXTINCTION_COEFFICIENTS, extinction_coefficients
from .mapping import ColumnMapping
from .resolution import resolve_mapping
from .settings import ColumnSettings

__all__ = [
    "EXTINCTION_COEFFICIENTS",
    "ColumnMapping",
    "ColumnSettings",
    "extinction_coefficients",
    "resolve_mapping",
]
