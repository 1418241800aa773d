"""Parquet, with units and descriptions where both Arrow and astropy look for them."""

import base64
import json

import pyarrow.parquet as pq

from tasks.inference.fields import note, with_plain_text
from tasks.outputs.cells import astropy_column, is_text
from tasks.outputs.files import Contents, Sink


def write_parquet(sink: Sink, contents: Contents) -> None:
    schema = contents.schema
    header = {"datatype": [astropy_column(field) for field in schema], "meta": dict(contents.metadata)}
    metadata = {
        **contents.metadata,
        "table_meta_yaml": json.dumps(header, ensure_ascii=False),
        **{f"table::len::{field.name}": width for field in schema if (width := note(field, "width"))},
    }
    stored_schema = base64.b64encode(with_plain_text(schema).with_metadata(metadata).serialize()).decode()
    text = [field.name for field in schema if is_text(field.type)]
    with pq.ParquetWriter(
        sink,
        schema,
        store_schema=False,
        use_dictionary=text,
        # Measurements hardly compress. Statistics on them would make the footer grow with the file.
        compression=dict.fromkeys(schema.names, "none") | dict.fromkeys(text, "snappy"),
        write_statistics=False,
    ) as writer:
        for batch in contents.batches:
            writer.write_table(batch)
        writer.add_key_value_metadata(metadata | {"ARROW:schema": stored_schema})
