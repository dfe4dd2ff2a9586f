"""A record's own samples in its cache, for methods that clean them as `annotate` and `monitor` do.

Parquet's dictionaries keep each value exact in about the bits that the recorder used.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ecgflow.data.recording import Channel, Recording

RECORDING = "recording.parquet"
_GROUP_SAMPLES = 1 << 18


def store(recording: Recording, file: Path) -> dict[str, Any]:
    """Write the samples, and give what `reopen` needs beside them."""
    schema = pa.schema((f"lead{n}", pa.float64()) for n, _ in enumerate(recording.channels, 1))
    with pq.ParquetWriter(file, schema, write_statistics=False) as writer:
        for start in range(0, recording.length, _GROUP_SAMPLES):
            leads = recording.read(start, start + _GROUP_SAMPLES).T
            writer.write_table(pa.table(list(leads), schema=schema), _GROUP_SAMPLES)
    return {"fs": recording.fs, "leads": recording.lead_names, "mv": recording.in_millivolts}


def reopen(file: Path, about: dict[str, Any], leads: int | None = None) -> Recording:
    unit = 1.0 if about["mv"] else None
    channels = [Channel(index, name, unit) for index, name in enumerate(about["leads"][:leads])]
    layout = pq.read_metadata(file)
    size = layout.row_group(0).num_rows

    def read(start: int, stop: int) -> np.ndarray:
        groups = range(start // size, (stop - 1) // size + 1)
        with pq.ParquetFile(file, metadata=layout) as stored:
            table = stored.read_row_groups(groups, use_threads=False)
        part = table.slice(start % size, stop - start)
        return np.column_stack([column.to_numpy() for column in part.columns[: len(channels)]])

    return Recording(file, about["fs"], layout.num_rows, channels, [], read)
