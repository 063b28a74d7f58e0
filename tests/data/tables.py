"""One table as each kind of source."""

import numpy as np

from tests.data.samples import needing

ROWS = 23
COLUMNS = {
    "n": list(range(ROWS)),
    "text": [f"row é {i}" for i in range(ROWS)],
    "ragged": [[i] * (i % 3) for i in range(ROWS)],
    "pair": [[i, -i] for i in range(ROWS)],
    "words": [["a", str(i)][i % 2 :] for i in range(ROWS)],
    "nested": [[[i], [], [i, i]][: i % 4] for i in range(ROWS)],
    "flag": [i % 2 == 0 for i in range(ROWS)],
}


def in_chunks(table, size=5):
    import pyarrow as pa

    return pa.Table.from_batches(table.to_batches(size), table.schema)


def _parquet(table, folder):
    import pyarrow.parquet as pq

    pq.write_table(table[:12], folder / "0.parquet", row_group_size=5)
    pq.write_table(table[12:], folder / "1.parquet")
    (folder / "_SUCCESS").touch()
    (folder / "README.md").write_text("Not data.")
    return folder


def _dataset(table):
    import datasets

    return datasets.Dataset(in_chunks(table))


def _memory_mapped(table, folder):
    import datasets

    _dataset(table).save_to_disk(folder / "saved", num_shards=min(3, len(table)))
    return datasets.load_from_disk(folder / "saved")


def _filtered(table):
    """The rows that were filtered out are all null."""
    import pyarrow as pa

    nulls = pa.table([pa.nulls(2, kind) for kind in table.schema.types], schema=table.schema)
    dataset = _dataset(pa.concat_tables([nulls, table.take(np.arange(len(table))[::-1])]))
    return dataset.filter(lambda _, row: row >= 2, with_indices=True).select(np.arange(len(table))[::-1])


def _generated(table, typed=False):
    import datasets

    features = datasets.Features.from_arrow_schema(table.schema) if typed else None
    return datasets.IterableDataset.from_generator(lambda: iter(table.to_pylist()), features)


# name: the module that it needs, and a function of an Arrow table and a folder
TABLES = {
    "arrow": ("pyarrow", lambda table, _: table),
    "arrow in chunks": ("pyarrow", lambda table, _: in_chunks(table)),
    "parquet": ("pyarrow", _parquet),
    "pandas": ("pandas", lambda table, _: table.to_pandas().set_axis(range(len(table), 0, -1))),
    "polars": ("polars", lambda table, _: __import__("polars").from_arrow(table)),
    "dict": ("pyarrow", lambda table, _: table.to_pydict()),
    "dataset, memory-mapped": ("datasets", _memory_mapped),
    "dataset, filtered": ("datasets", lambda table, _: _filtered(table)),
    "iterable dataset": (
        "datasets",
        lambda table, _: _dataset(table).to_iterable_dataset(min(2, len(table))),
    ),
    "generated dataset": ("datasets", lambda table, _: _generated(table)),
    "generated dataset, typed": ("datasets", lambda table, _: _generated(table, typed=True)),
}
UNSIZED = ("iterable dataset", "generated dataset", "generated dataset, typed")


def tables(*left_out):
    return [needing(name, "pyarrow", module) for name, (module, _) in TABLES.items() if name not in left_out]


def build(name, folder, columns=COLUMNS):
    import pyarrow as pa

    return TABLES[name][1](pa.table(columns), folder)
