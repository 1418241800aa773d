"""Writes catalogs as FITS, Parquet, ECSV, VOTable or CSV, in bounded memory and all or nothing."""

from tasks.inference.fields import described
from tasks.outputs.digests import file_digest
from tasks.outputs.files import WrittenFile, atomic_file, check_output, write_table

__all__ = ["WrittenFile", "atomic_file", "check_output", "described", "file_digest", "write_table"]
