"""Cases that start servers: a local Ray cluster, and a tf.data service. test_clusters.py runs them."""

import os
import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import preproc
from preproc import TableAdapter
from tests.conformance import plain
from tests.data.loopback import is_isolated
from tests.data.samples import as_lists, flat, read
from tests.data.tables import COLUMNS, ROWS
from tests.pages import run_page

ROOT = Path(__file__).parents[2]
IN_ORDER = {"batch_size": 4, "shuffle": False}


@pytest.fixture(scope="module", autouse=True)
def no_network():
    assert is_isolated(), "Run these through test_clusters.py, which takes the network away first."


@pytest.fixture(scope="module")
def ray(no_network):
    os.environ["KERAS_BACKEND"] = "tensorflow"  # Workers inherit it, and must not act on it.
    import ray

    ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=200 << 20, log_to_driver=False)
    yield ray
    ray.shutdown()


@pytest.fixture(scope="module")
def tokenizer():
    return preproc.load_tokenizer(ROOT / "tokenizers" / "python-docs")


@pytest.fixture(scope="module")
def dataset(ray):
    import pyarrow as pa

    table = pa.table(COLUMNS)
    return ray.data.from_arrow([table[:9], table[9:10], table[10:]])


def noting(log):
    """A function for `map_batches` that writes down each row that it is run on."""

    def note(batch):
        with open(log, "a") as file:
            file.writelines(f"{n}\n" for n in batch["n"].to_pylist())
        return batch

    return note


def test_each_row_once_an_epoch_in_a_seeded_order(dataset):
    options = {"batch_size": 4, "shuffle": True, "seed": 0, "shuffle_buffer": 10}
    adapter = TableAdapter(dataset, list(COLUMNS), "n", **options)
    epochs = read(adapter, "tensorflow"), read(adapter)
    assert adapter.num_batches == 6 and epochs[0] != epochs[1]
    for batches in epochs:
        assert sorted(flat(y for _, y in batches)) == COLUMNS["n"]
        assert all(x == {key: [rows[i] for i in y] for key, rows in COLUMNS.items()} for x, y in batches)
    assert read(TableAdapter(dataset, "n", **options)) == [y for _, y in epochs[0]]
    assert not dataset.context.execution_options.preserve_order


def test_reading_the_schema_does_not_run_the_pipeline_twice(dataset, tmp_path):
    mapped = dataset.map_batches(noting(tmp_path / "log"), batch_format="pyarrow")
    batches = preproc.to_tf_dataset(mapped, "text", "n", transform=lambda text: text, **IN_ORDER)
    assert flat(y for _, y in map(as_lists, batches)) == COLUMNS["n"]
    assert len((tmp_path / "log").read_text().split()) == ROWS
    with pytest.raises(ValueError, match=r"no column 'txet'.*'text'"):
        TableAdapter(dataset, "txet", **IN_ORDER)


def test_tensor_columns(ray):
    tensors = np.arange(30, dtype=np.float32).reshape(5, 2, 3)
    source = ray.data.from_numpy([tensors[:2], tensors[2:]])
    batches = preproc.to_tf_dataset(source, "data", batch_size=5, shuffle=True)
    assert batches.element_spec.shape.as_list() == [None, 2, 3]
    assert sorted(flat(map(as_lists, batches))) == tensors.tolist()
    uneven = [np.ones((rows, 2), np.int16) for rows in (1, 3)]
    (batch,) = TableAdapter(
        ray.data.from_items([{"a": a} for a in uneven], override_num_blocks=1), "a", **IN_ORDER
    )
    assert batch == [array.tolist() for array in uneven]


def test_lists_are_measured_only_where_that_runs_nothing(dataset):
    assert isinstance(next(iter(TableAdapter(dataset, "pair", **IN_ORDER))), np.ndarray)
    assert isinstance(next(iter(TableAdapter(dataset.limit(4), "pair", **IN_ORDER))), list)


@pytest.mark.parametrize("mapped", [False, True])
def test_shards(mapped, dataset, tmp_path):
    import tensorflow as tf

    source = dataset.map_batches(noting(tmp_path / "log"), batch_format="pyarrow") if mapped else dataset
    adapters = [TableAdapter(shard, "n", **IN_ORDER) for shard in source.streaming_split(2)]
    if not mapped:  # Where Ray knows the schema, no shard waits for another.
        policy = adapters[0].as_tf_dataset().options().experimental_distribute.auto_shard_policy
        assert policy == tf.data.experimental.AutoShardPolicy.OFF
    with ThreadPoolExecutor(2) as pool:
        shards = list(pool.map(lambda adapter: read(adapter, "tensorflow"), adapters))
    assert sorted(flat(flat(shards))) == COLUMNS["n"]
    assert not mapped or len((tmp_path / "log").read_text().split()) == ROWS


def test_the_shard_of_a_ray_train_worker(ray, dataset, tmp_path):
    from ray.train import RunConfig, ScalingConfig
    from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

    def train():
        import ray.train

        adapter = preproc.TableAdapter(ray.train.get_dataset_shard("train"), "n", batch_size=4, shuffle=True)
        np.save(tmp_path / "epochs.npy", [np.concatenate(list(adapter)) for _ in range(2)])

    DataParallelTrainer(
        train,
        scaling_config=ScalingConfig(num_workers=1),
        run_config=RunConfig(storage_path=str(tmp_path)),
        datasets={"train": dataset},
    ).fit()
    first, second = np.load(tmp_path / "epochs.npy").tolist()
    assert sorted(first) == sorted(second) == COLUMNS["n"] and first != second


def test_steps_in_map_batches(ray, tokenizer):
    texts = [f"a list of {n} names" for n in range(8)]
    source = ray.data.from_items([{"text": text} for text in texts], override_num_blocks=8)
    preprocessor = preproc.TextPreprocessor(tokenizer, 8)
    expected = sorted(plain(preprocessor(texts))["token_ids"])
    for mapped in (
        source.map_batches(preprocessor),
        source.map_batches(preprocessor, batch_format="pyarrow"),
        source.map_batches(preproc.on_columns(preprocessor, "text"), batch_format="pyarrow"),
    ):
        assert sorted(flat(read(TableAdapter(mapped, "token_ids", **IN_ORDER)))) == expected

    def report(batch):
        tokenizer(batch["text"])
        kept = vars(preproc).setdefault("seen_in_this_worker", [])  # So that no address is used twice.
        kept.append(tokenizer._forms.engine)
        return {
            "worker": [os.getpid()],
            "engine": [id(kept[-1])],
            "tensorflow": ["tensorflow" in sys.modules],
        }

    reports = source.map_batches(report).take_all()
    assert len(reports) == 8 and not any(row["tensorflow"] for row in reports)
    assert (
        len({(row["worker"], row["engine"]) for row in reports})
        == len({row["worker"] for row in reports})
        < 8
    )


def test_the_example(ray, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["ray_corpus.py", "--output", str(tmp_path / "packed")])
    runpy.run_path(str(ROOT / "examples" / "ray_corpus.py"), run_name="__main__")
    losses = [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines() if "loss" in line]
    assert list((tmp_path / "packed").glob("*.parquet")) and losses[-1] < losses[0]


def test_the_manuals_page(ray, tmp_path):
    run_page(ROOT / "docs" / "scaling.md", tmp_path)


_SERVICE_WORKER = """
import sys, tensorflow as tf, tensorflow_text
service = tf.data.experimental.service
worker = service.WorkerServer(service.WorkerConfig(sys.argv[1]))
sys.stdin.read()
assert "preproc" not in sys.modules
"""


def test_steps_on_a_tf_data_service_worker_in_another_process(tokenizer):
    import tensorflow as tf

    service, texts = tf.data.experimental.service, COLUMNS["text"]
    dispatcher, preprocessor = service.DispatchServer(), preproc.TextPreprocessor(tokenizer, 8)
    command = [sys.executable, "-c", _SERVICE_WORKER, dispatcher.target.split("://")[1]]
    with subprocess.Popen(command, stdin=subprocess.PIPE):
        batches = tf.data.Dataset.from_tensor_slices(texts).batch(ROWS).map(preprocessor)
        (batch,) = batches.apply(service.distribute("parallel_epochs", dispatcher.target))
    assert plain(batch) == plain(preprocessor(texts))
