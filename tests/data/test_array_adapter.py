"""`ArrayAdapter`: the form of its batches, its sizes, its transform and its errors."""

import threading
from collections import namedtuple

import numpy as np
import pytest

import preproc
from preproc import ArrayAdapter
from preproc.arrays.structure import Labelled
from preproc.decorator import context
from tests.data.samples import flat, read


def test_a_batch_has_the_structure_of_the_arguments(backend):
    pair = namedtuple("pair", "first second")
    x = {"a": pair([1], ["t"]), "b": ([2], None)}
    assert read(ArrayAdapter(x), backend) == [x]
    assert read(ArrayAdapter(x, [3]), backend) == [(x, [3])]
    assert read(ArrayAdapter(np.array([1]), [3], [0.5]), backend) == [([1], [3], [0.5])]
    assert read(ArrayAdapter([1], None, [0.5]), backend) == [([1], None, [0.5])]
    assert read(ArrayAdapter([]), backend) == []


@pytest.mark.parametrize(
    ("options", "sizes"),
    [
        ({}, [32, 18]),
        ({"steps": 4}, [13, 13, 13, 11]),
        ({"batch_size": 25, "steps": 4}, [25, 25]),
        ({"batch_size": 64}, [50]),
        ({"batch_size": 20, "drop_remainder": True}, [20, 20]),
    ],
)
def test_sizes(options, sizes):
    adapter = ArrayAdapter(np.arange(50), **options)
    assert [len(batch) for batch in adapter] == sizes
    assert adapter.num_batches == len(adapter) == len(adapter.as_numpy()) == len(sizes)
    assert adapter.has_partial_batch is (sizes[-1] != adapter.batch_size)
    assert adapter.partial_batch_size == (sizes[-1] if adapter.has_partial_batch else None)


def test_each_pass_is_the_next_epoch_through_any_output(backend):
    first, second = (ArrayAdapter(np.arange(40), shuffle=True, seed=1) for _ in range(2))
    epochs = [read(first) for _ in range(3)]
    assert epochs[0] != epochs[1] != epochs[2]
    assert [read(second, backend), read(second), read(second, backend)] == epochs


def test_an_output_is_both_an_iterator_and_a_loader():
    batches = ArrayAdapter([0, 1, 2], batch_size=1).as_numpy()
    assert next(batches) == [0] and flat(batches) == [1, 2] and flat(batches) == [0, 1, 2]


def test_a_plain_transform_gets_ordinary_containers_on_another_thread(backend):
    seen = []

    def transform(x):
        seen.append((type(x["text"]), type(x["ids"]), type(x["n"]), threading.get_ident()))
        return {"length": [len(text) for text in x["text"]], "ids": preproc.StartEndPacker(2)(x["ids"])}

    x = {"text": np.array(["a", "bcd"]), "ids": [[5], [6, 7]], "n": [1, 2]}
    adapter = ArrayAdapter(x, [0, 1], batch_size=1, transform=transform)
    assert read(adapter, backend) == [
        ({"length": [1], "ids": [[5, 0]]}, [0]),
        ({"length": [3], "ids": [[6, 7]]}, [1]),
    ]
    assert {kinds[:3] for kinds in seen} == {(list, list, np.ndarray)}
    assert seen[-1][3] != threading.get_ident()


def test_a_step_is_told_the_epoch_and_the_rows():
    seen = []

    @preproc.tf_preprocessing_function(written_in="portable")
    def step(x):
        seen.append((context.state.examples.epoch, context.state.examples.indices.tolist()))
        return x

    adapter = ArrayAdapter(np.arange(6), batch_size=3, shuffle=True, transform=step)
    assert [(epoch, batch) for epoch in (0, 1) for batch in read(adapter)] == seen


def test_a_transform_may_supply_labels(backend):
    def labelled(x):
        return Labelled(x[:, :-1], x[:, 1:], np.ones((len(x), 2), np.float32))

    x = np.array([[1, 2, 3]])
    assert read(ArrayAdapter(x, None, [0.5], transform=labelled), backend) == [
        ([[1, 2]], [[2, 3]], [[0.5, 0.5]])
    ]
    pair = ArrayAdapter(x, transform=lambda x: (x, x[:, 0]), class_weight={1: 2})
    assert read(pair, backend) == [([[1, 2, 3]], [1], [2])]
    assert read(ArrayAdapter(x, [7], transform=lambda x: (x[:, 0], x[:, 1])), backend) == [(([1], [2]), [7])]
    with pytest.raises(ValueError, match="own labels"):
        read(ArrayAdapter(x, [0], transform=labelled))


def test_a_transform_may_write_to_its_input_and_reuse_its_buffer(backend):
    x, buffer = np.arange(8), np.zeros(2, int)

    def transform(batch):
        batch += 1
        buffer[:] = batch
        return buffer

    assert flat(read(ArrayAdapter(x, batch_size=2, transform=transform), backend)) == list(range(1, 9))
    assert x.tolist() == list(range(8))


def test_a_transforms_error_comes_after_the_batches_before_it():
    def transform(x):
        if x[0] == 4:
            raise KeyError("no such word")
        return x

    batches = iter(ArrayAdapter(np.arange(8), batch_size=2, transform=transform))
    assert flat([next(batches), next(batches)]) == [0, 1, 2, 3]
    with pytest.raises(KeyError, match=r"no such word(.|\n)*rows of the source.*\[4, 5\]"):
        next(batches)


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (lambda x: x[:1], "made 1 rows of 2"),
        (lambda x: None, "returned None"),
        (lambda x: object(), "holds arrays"),
    ],
)
def test_a_bad_result_of_a_transform_is_refused(transform, message):
    with pytest.raises((TypeError, ValueError), match=message):
        read(ArrayAdapter([1, 2], [0, 1], transform=transform))


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (({"a": [1, 2], "b": [1]}, [1, 2, 3]), {}, r"x\['a'\]` has 2.*x\['b'\]` has 1.*y` has 3"),
        (("text",), {}, "`x` is of type str"),
        (([1], np.float32(1)), {}, "`y` is of type float32"),
        (({},), {}, "no array"),
        ((["ok", None],), {}, "row 1"),
        ((np.ma.masked_equal([1, 2], 2),), {}, "row 1"),
        (([1], {"a": [1]}, {"b": [1]}), {}, r"outputs \['b'\].*\['a'\]"),
        (([1],), {"batch_size": 0}, "batch_size"),
        (([1],), {"batch_size": 2.5}, "batch_size"),
        (([1],), {"steps": -1}, "steps"),
        (([1],), {"shuffle": "yes"}, "shuffle"),
        (([1],), {"seed": "a"}, "seed"),
        (([1],), {"shard": (2, 2)}, "shard"),
        (([1],), {"transform": "lower"}, "transform"),
        (([1],), {"bucket_by_length": [1, 2]}, "bucket_by_length"),
        (({"a": [1]},), {"bucket_by_length": "b"}, r"bucket_by_length.*\['a'\]"),
    ],
)
def test_bad_arguments_are_refused_by_name(arguments, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ArrayAdapter(*arguments, **options)


def test_repr():
    x = {"text": ["a"] * 3, "ids": [[1], [], [2]]}
    adapter = ArrayAdapter(
        x, np.ones((3, 2), "int8"), batch_size=2, shuffle=True, transform=preproc.StartEndPacker(4)
    )
    assert repr(adapter) == (
        "ArrayAdapter(x={'text': text, 'ids': int64[?]}, y=int8[2], rows=3, batch_size=2, num_batches=2, "
        "shuffle=True, transform=StartEndPacker(sequence_length=4))"
    )
