import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from preproc import ops

small = st.integers(-9, 9)


def vectors(dtype="int64", elements=small):
    return arrays(dtype, st.integers(0, 6), elements=elements)


matrices = arrays("int32", st.tuples(st.integers(0, 3), st.integers(0, 4)), elements=small)
runs = arrays("int64", st.tuples(st.integers(0, 6), st.just(2)), elements=st.integers(0, 4))
TABLE = np.arange(18, dtype=np.float32).reshape(9, 2)
WORDS = np.array(list("abcdefghi"), object)

# For each case: its input, the ops under test, and the same in plain Python or NumPy.
CASES = {
    "asarray": (vectors(), lambda x: ops.asarray(x, "int32"), np.int32),
    "cast": (vectors("float32"), lambda x: ops.cast(x / 2, "int64"), lambda x: np.int64(np.trunc(x / 2))),
    "arange": (vectors(), lambda x: ops.arange(ops.size(x), "int16"), lambda x: np.int16(range(len(x)))),
    "full": (vectors(), lambda x: ops.full([ops.size(x)], 7, "uint8"), lambda x: np.uint8(x * 0 + 7)),
    "text": (
        vectors(),
        lambda x: ops.full([ops.size(x)], "é", "string"),
        lambda x: np.full(len(x), "é", "O"),
    ),
    "reshape": (matrices, lambda x: ops.reshape(x, [ops.size(x, 1) * ops.size(x)]), np.ravel),
    "broadcast_to": (vectors(), lambda x: ops.broadcast_to(x, [2, ops.size(x)]), lambda x: np.stack([x, x])),
    "concatenate": (vectors(), lambda x: ops.concatenate([np.arange(2), x]), lambda x: np.r_[0, 1, x]),
    "stack": (matrices, lambda x: ops.stack([x, -x], 2), lambda x: np.dstack([x, -x])),
    "stack scalars": (
        vectors(),
        lambda x: ops.stack([3, x, ops.sum(x)], -1),
        lambda x: np.c_[x * 0 + 3, x, x * 0 + x.sum()],
    ),
    "where": (vectors("int8"), lambda x: ops.where(x > 0, 1, x), lambda x: x.clip(None, 1)),
    "numbers": (vectors(), lambda x: ops.where(x > 0, 1, 0.5), lambda x: np.float32((x > 0) / 2 + 0.5)),
    "equal": (matrices, lambda x: ops.equal(x, 1), lambda x: x == 1),
    "minimum": (vectors("int32"), lambda x: ops.minimum(2, x), lambda x: x.clip(None, 2)),
    "maximum": (vectors("float32"), lambda x: ops.maximum(x, 2), lambda x: x.clip(2)),
    "sum": (matrices, lambda x: ops.sum(x, 1), lambda x: x.sum(1, "int32")),
    "count": (matrices, lambda x: ops.sum(x > 0), lambda x: np.int64(np.count_nonzero(x > 0))),
    "cumsum": (matrices, lambda x: ops.cumsum(x, 1), lambda x: x.cumsum(1, "int32")),
    "max": (matrices, lambda x: ops.max(x, 1, initial=-3), lambda x: np.int32([max([-3, *r]) for r in x])),
    "all": (matrices, lambda x: ops.all(x > -5, 0), lambda x: (x > -5).all(0)),
    "take": (runs, lambda x: ops.take(WORDS, x), lambda x: WORDS[x]),
    "put": (vectors(), lambda x: ops.put(x, ops.nonzero(x < 0), -ops.boolean_mask(x, x < 0)), abs),
    "boolean_mask": (matrices, lambda x: ops.boolean_mask(x, x > 0), lambda x: x[x > 0]),
    "sort": (matrices, ops.sort, np.sort),
    "searchsorted": (
        vectors(),
        lambda x: ops.searchsorted(ops.sort(x), np.array([0, 3]), "right"),
        lambda x: np.array([(x <= 0).sum(), (x <= 3).sum()]),
    ),
    "isin": (vectors("int32"), lambda x: ops.isin(x, [3, -1, 2**40, 3]), lambda x: (x == 3) | (x == -1)),
    "isin many": (
        vectors("int32"),
        lambda x: ops.isin(x, range(-20, 6, 2)),
        lambda x: (x % 2 == 0) & (x < 6),
    ),
    "isin nothing": (vectors(), lambda x: ops.isin(x, []), lambda x: x != x),
    "splits": (vectors("int32"), ops.splits_from_lengths, lambda x: np.int64([0, *itertools.accumulate(x)])),
    "ranges": (runs, lambda x: ops.ranges(x[:, 0], x[:, 1]), lambda x: np.int64(listed(x))),
    "take_ranges": (runs, lambda x: ops.take_ranges(TABLE, x[:, 0], x[:, 1]), lambda x: TABLE[listed(x)]),
    "pad": (runs, lambda x: padded_runs(x, TABLE, 0.5, "right"), lambda x: padded_lists(x, TABLE, 0.5, 1)),
    "pad left": (
        runs,
        lambda x: padded_runs(x, WORDS, "-", "left"),
        lambda x: padded_lists(x, WORDS, "-", -1),
    ),
    "padding_mask": (runs, lambda x: ops.padding_mask(x[:, 1], 4), lambda x: np.tri(5, 4, -1, bool)[x[:, 1]]),
    "padding_mask left, of rows that pass the width": (
        runs,
        lambda x: ops.padding_mask(x[:, 1], 2, "left"),
        lambda x: np.tri(5, 2, -1, bool)[x[:, 1], ::-1],
    ),
    "repeat": (runs, lambda x: ops.repeat(x, x[:, 1]), lambda x: np.repeat(x, x[:, 1], 0)),
    "hash": (
        vectors(elements=st.integers(-(2**63), 2**63 - 1)),
        lambda x: ops.hash(x, ops.hash(-5, x)),
        lambda x: np.int64([splitmix(n, splitmix(-5, n)) for n in x.tolist()]),
    ),
}


def listed(runs):
    return [start + step for start, length in runs for step in range(length)]


def padded_runs(runs, source, pad_value, side):
    values = ops.take_ranges(source, runs[:, 0], runs[:, 1])
    return ops.pad(values, runs[:, 1], ops.max(runs[:, 1], initial=0), pad_value, side)


def padded_lists(runs, source, pad_value, direction):
    dense = np.full((len(runs), max(runs[:, 1], default=0), *source.shape[1:]), pad_value, source.dtype)
    for row, (start, length) in zip(dense, runs, strict=True):
        row[::direction][:length] = source[start : start + length][::direction]
    return dense


def splitmix(key, value):
    bits = (key + (value + 1) * 0x9E3779B97F4A7C15) % 2**64
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
    return (bits ^ bits >> 31) >> 1


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("name", CASES)
def test_numpy_form(name):
    inputs, function, reference = CASES[name]

    @given(inputs)
    def check(x):
        x.flags.writeable = False
        assert_same(function(x), reference(x))

    check()


@pytest.mark.needs("tensorflow")
@pytest.mark.parametrize("name", CASES)
def test_tensorflow_form(name):
    import tensorflow as tf

    inputs, function, reference = CASES[name]
    traced = []

    @given(inputs)
    def check(x):
        if not traced:
            spec = tf.TensorSpec([None] * x.ndim, x.dtype)
            traced.append(tf.function(lambda x: function(x), input_signature=[spec], autograph=False))
        found = traced[0](x).numpy()
        if found.dtype == object:
            found = np.frompyfunc(bytes.decode, 1, 1)(found)
        assert_same(found, reference(x))

    check()


def test_hash_is_splitmix64():
    assert ops.hash(0, 0) == 0xE220A8397B1DCDAF >> 1


def test_take_ranges_across_blocks():
    generator = np.random.default_rng(0)
    x, starts = generator.integers(0, 99, 200_000), generator.integers(0, 100_000, 300)
    lengths = generator.choice([0, 7, 500, 100_000], 300, p=[0.3, 0.3, 0.38, 0.02])
    expected = np.concatenate([x[a : a + n] for a, n in zip(starts, lengths, strict=True)])
    assert_same(ops.take_ranges(x, starts, lengths), expected)


def test_checked():
    assert ops.checked("x", np.True_, "") == "x"
    with pytest.raises(ValueError, match=r"^Row 4 of \{a\} has 5"):
        ops.checked("x", False, "Row {} of {a} has {}", 4, 5)


@pytest.mark.needs("tensorflow")
def test_checked_in_a_graph():
    import tensorflow as tf

    check = tf.function(lambda x: ops.checked(x, x < 3, "Row {} is too long", x), autograph=False)
    assert check(tf.constant(2)) == 2
    with pytest.raises(tf.errors.InvalidArgumentError, match="Row 4 is too long"):
        check(tf.constant(4))
