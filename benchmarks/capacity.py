"""Adapters on large sources: the extra memory of a shuffled pass, and the wait for its first batch.

python -m benchmarks.capacity [WORD]    runs the cases with WORD in their name, and prints a table

It needs Linux, and up to 5 GB in the temporary folder. Each case writes its source there and reads it in a
new process. Memory is the peak of what the process owns, which leaves out the pages of mapped files.
"""

import json
import re
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.adapters import BATCH_SIZE, FEATURES, in_child
from preproc import ArrayAdapter, TableAdapter

MANY_ROWS, IDS_IN_A_ROW = 20_000_000, 256
_OPTIONS: dict[str, Any] = {"batch_size": BATCH_SIZE, "shuffle": True}


def _write_array(rows: int, width: int, folder: Path) -> None:
    array = np.lib.format.open_memmap(folder / "x.npy", "w+", np.float32, (rows, width))
    array[:] = np.arange(width)


def _write_ids(folder: Path) -> None:
    """Ids that do not compress, in lists of any length, so that 25 files of one row group make 5 GB."""
    random = np.random.default_rng(0)
    splits = np.cumsum([0, *random.integers(1, 2 * IDS_IN_A_ROW, 200_000)])
    ids = pa.ListArray.from_arrays(splits, random.integers(0, 2**31, splits[-1], np.int32))
    for number in range(25):
        pq.write_table(pa.table({"x": ids, "y": np.arange(len(ids))}), folder / f"{number}.parquet")


def _many_rows() -> pa.Table:
    """Short lists of ids, in chunks of 1,000 rows as datasets writes them."""
    ids = pa.ListArray.from_arrays(np.arange(1001) * 5 // 2, np.arange(2500, dtype=np.int32))
    return pa.Table.from_batches([pa.record_batch({"x": ids, "y": np.arange(1000)})] * (MANY_ROWS // 1000))


def _write_dataset(folder: Path) -> None:
    table = _many_rows()
    with pa.ipc.new_stream(folder / "rows.arrow", table.schema) as writer:
        writer.write_table(table)


def _array_case(rows: int, width: int, mmap_mode: Any) -> tuple[Any, ...]:
    return (
        partial(_write_array, rows, width),
        lambda folder: np.load(folder / "x.npy", mmap_mode),
        partial(ArrayAdapter, **_OPTIONS),
    )


_table_adapter = partial(TableAdapter, columns="x", label_cols="y", **_OPTIONS)

# What writes a case's source, what opens it, and what makes its adapter.
_CASES: dict[str, tuple[Callable[..., Any], ...]] = {
    "array of 100,000 rows": _array_case(100_000, FEATURES, None),
    "array of 1,000,000 rows": _array_case(1_000_000, FEATURES, None),
    "memmap of 2 GB": _array_case(500_000, 1024, "r"),
    "Parquet of 5 GB": (_write_ids, Path, _table_adapter),
    "Parquet of 20 million rows": (
        lambda folder: pq.write_table(_many_rows(), folder / "rows.parquet"),
        Path,
        _table_adapter,
    ),
    "Hugging Face dataset of 20 million rows": (
        _write_dataset,
        lambda folder: datasets.Dataset.from_file(str(folder / "rows.arrow")),
        _table_adapter,
    ),
}


def _owned_bytes() -> int:
    return int(re.findall(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024


def _measure(name: str, folder: Path) -> list[float]:
    _, load, make_adapter = _CASES[name]
    source, done = load(folder), threading.Event()
    readings = [_owned_bytes()]

    def watch() -> None:
        while not done.wait(0.005):
            readings.append(_owned_bytes())

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    adapter = make_adapter(source)
    batches = iter(adapter)
    next(batches)
    first = time.perf_counter() - start
    if 1 + sum(1 for _ in batches) != len(adapter):
        raise AssertionError(f"{name}: the pass is not whole")
    done.set()
    return [(max(readings) - readings[0]) / 1e6, first, time.perf_counter() - start]


def main(word: str = "") -> None:
    print("| Source | Size, MB | Extra memory, MB | First batch, s | Whole pass, s |\n|---|--:|--:|--:|--:|")
    for name, (write, *_) in _CASES.items():
        if word in name:
            with tempfile.TemporaryDirectory() as folder:
                write(Path(folder))
                size = sum(path.stat().st_size for path in Path(folder).iterdir()) / 1e6
                memory, first, whole = in_child([sys.executable, "-m", __spec__.name, name, folder])
            print(f"| {name} | {size:,.0f} | {memory:,.1f} | {first:.3f} | {whole:.2f} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) == 3:
        print(json.dumps(_measure(sys.argv[1], Path(sys.argv[2]))))
    else:
        main(*sys.argv[1:])
