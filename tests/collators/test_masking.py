import copy
import itertools
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import preproc
from preproc import MaskedLMMaskGenerator
from preproc.decorator.context import Examples, inside
from tests.collators.graphs import check_all, modes, ragged, runner, token_rows
from tests.conformance import assert_conforms, assert_refuses, plain

ROW = list(range(10, 90))


def make(rate=0.15, **options):
    return MaskedLMMaskGenerator(100, rate, 1, **{"seed": 3} | options)


def naive_count(selectable, rate, most):
    return min(selectable, most or selectable, max(1, math.floor(selectable * rate + 0.5)))


def test_a_short_row_gets_one_position():
    assert len(make()([7, 7, 7])["mask_positions"]) == 1
    assert len(make(0)([7, 7, 7])["mask_positions"]) == 0


@pytest.mark.parametrize("length", [None, 3])
@pytest.mark.parametrize("rows", [[[7, 7, 7], [], [0], ROW], np.array([[5, 6, 0], [7, 8, 9]])])
def test_conforms(rows, length):
    masker = make(mask_selection_length=length)
    result = assert_conforms(lambda ids, names: masker(ids, example_ids=names), rows, np.arange(len(rows)))
    assert list(result) == ["token_ids", "mask_positions", "mask_ids", "mask_weights"]


def test_config_keeps_every_option():
    masker = MaskedLMMaskGenerator(
        99, 0.5, 2, 30, [10], 0.3, 0.6, 7, continuation_token_ids=np.array([12, 13])
    )
    assert plain(copy.deepcopy(masker)(ROW)) == plain(masker(ROW))


@modes
@pytest.mark.parametrize(("rate", "most"), [(0.15, None), (0.5, 4), (1, None)])
def test_against_a_loop(mode, rate, most):
    never = [0, *range(5, 40)]
    masker = make(rate, mask_selection_length=most, unselectable_token_ids=never, mask_token_rate=0.4)
    run, twin = runner(mode, masker), copy.deepcopy(masker)

    def check(rows):
        result = run(ragged(rows))
        assert result == plain(twin(ragged(rows)))
        for row, masked, positions, ids, weights in zip(rows, *result.values(), strict=True):
            count = naive_count(sum(token not in never for token in row), rate, most)
            gap = [0] * (most - count if most else 0)
            picked = sorted(set(positions[:count]))
            assert (positions, weights) == (picked + gap, [1] * count + gap)
            assert ids == [row[i] for i in picked] + gap
            assert not {*ids[:count], *(masked[i] for i in picked)} & set(never)
            assert all(masked[i] == token for i, token in enumerate(row) if i not in picked)

    check_all(token_rows(20), check)


@modes
@pytest.mark.parametrize("most", [None, 3])
def test_whole_words_against_a_loop(mode, most):
    masker = make(
        0.3, mask_selection_length=most, unselectable_token_ids=[5], continuation_token_ids=range(6, 50)
    )
    run, twin = runner(mode, masker), copy.deepcopy(masker)

    def check(rows):
        result = run(ragged(rows))
        assert result == plain(twin(ragged(rows)))
        for row, positions, weights in zip(
            rows, result["mask_positions"], result["mask_weights"], strict=True
        ):
            words = []
            for i, token in enumerate(row):
                if token >= 50 or (token != 5 and (i == 0 or row[i - 1] == 5)):
                    words.append(set())
                if token != 5:
                    words[-1].add(i)
            picked = set(itertools.compress(positions, weights))
            chosen = [word for word in words if word <= picked]
            count = naive_count(sum(map(len, words)), 0.3, most)
            assert picked == set().union(*chosen)
            assert bool(picked) == any(len(word) <= (most or 99) for word in words)
            if any(len(word) <= count for word in words):
                assert len(picked) <= count
            if any(len(word) == 1 and word not in chosen for word in words):
                assert len(picked) == count

    check_all(token_rows(20), check)


def test_options_from_any_backend(backend):
    ids, mask = preproc.StartEndPacker(4, pad_value=9, return_padding_mask=True)([[7, 8]])
    result = make(1)(ids, word_ids=ids, padding_mask=mask, example_ids=ids[:, 0], epoch=ids[0, 0])
    assert result["mask_ids"] == [[7, 8]]


def test_word_ids_and_padding_mask():
    for _ in range(5):
        result = make(0.5, seed=None)([[9, 9, 9, 9, 9]], word_ids=[[-1, 0, 0, 1, 1]])
        assert result["mask_positions"] in ([[1, 2]], [[3, 4]])
    assert make(1)([[9, 9, 9]], padding_mask=[[False, True, False]])["mask_positions"] == [[1]]


def test_shares_and_uniformity():
    ids = np.full((4000, 20), 7)
    result = MaskedLMMaskGenerator(1000, 0.25, 1, 5, [0, 500, 999], seed=0)(ids)
    new = np.take_along_axis(result["token_ids"], result["mask_positions"], 1)
    assert [(new == 1).mean(), (new == 7).mean()] == pytest.approx([0.8, 0.1], abs=0.01)
    drawn = new[(new != 1) & (new != 7)]
    assert np.histogram(drawn, 4, (0, 1000))[0] / len(drawn) == pytest.approx([0.25] * 4, abs=0.03)
    picked = np.zeros(ids.shape)
    np.put_along_axis(picked, result["mask_positions"], 1, 1)
    together = picked.T @ picked / len(ids)
    assert together.diagonal() == pytest.approx([0.25] * 20, abs=0.025)
    assert together[~np.eye(20, dtype=bool)] == pytest.approx([5 * 4 / (20 * 19)] * 380, abs=0.015)


@pytest.mark.parametrize("whole_words", [False, True])
def test_a_large_batch_gets_the_masks_of_its_rows(whole_words):
    generator = np.random.default_rng(0)
    rows = [generator.integers(0, 99, length) for length in (0, 40_000, 0, 9, 16_000, 700, 20_000, 0)]

    def masked(first, last):
        words = [row // 50 for row in rows[first:last]] if whole_words else None
        return make()(rows[first:last], word_ids=words, example_ids=range(first, last))["token_ids"]

    assert masked(0, len(rows)) == [masked(index, index + 1)[0] for index in range(len(rows))]


def positions(masker, rows):
    return [tuple(row) for row in plain(masker(rows))["mask_positions"]]


def test_a_seed_repeats_a_run_but_not_a_mask():
    masker, twin = make(), make()
    masks = positions(masker, [ROW] * 3) + positions(masker, [ROW] * 3)
    assert len(set(masks)) == 6
    assert positions(twin, [ROW] * 6) == masks
    assert positions(make(seed=4), [ROW]) != masks[:1]
    assert positions(make(seed=None), [ROW]) != positions(make(seed=None), [ROW])


def test_threads_never_share_a_mask():
    masker = make()
    with ThreadPoolExecutor(4) as pool:
        masks = list(
            itertools.chain.from_iterable(pool.map(lambda _: positions(masker, [ROW] * 4), range(100)))
        )
    assert len(set(masks)) == 400


def test_known_examples_get_one_mask_an_epoch_however_they_are_padded():
    def masked(epoch, indices, rows):
        with inside("portable", examples=Examples(epoch, np.array(indices))):
            return make()(rows)["mask_ids"].to_list()

    assert masked(0, [4, 9], [ROW, ROW])[1] == masked(0, [9], [[0, 0, *ROW]])[0]
    assert masked(0, [9], [ROW]) != masked(1, [9], [ROW])


@pytest.mark.needs("tensorflow")
@pytest.mark.parametrize("seed", [None, 3])
def test_a_bare_map_never_repeats_a_mask(seed):
    import tensorflow as tf

    dataset = tf.data.Dataset.from_tensors(ROW).repeat(20).map(make(seed=seed))
    masks = [tuple(plain(result["mask_positions"])) for _ in range(2) for result in dataset]
    assert len(set(masks)) == 40
    if seed:
        assert masks == positions(make(seed=seed), [ROW] * 40)


@pytest.mark.needs("tensorflow")
def test_a_parallel_map_never_repeats_a_mask():
    import tensorflow as tf

    dataset = tf.data.Dataset.from_tensors(ROW).repeat(300).map(make(), num_parallel_calls=8).batch(300)
    assert len(np.unique(dataset.get_single_element()["mask_positions"], axis=0)) == 300


@pytest.mark.parametrize(
    "options",
    [
        {"mask_token_id": 100},
        {"mask_selection_rate": 1.5},
        {"mask_selection_rate": float("nan")},
        {"mask_token_rate": 0.95},
        {"mask_selection_length": 0},
        {"unselectable_token_ids": range(100)},
        {"unselectable_token_ids": ["[PAD]"]},
        {"seed": "a"},
    ],
)
def test_impossible_settings(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        MaskedLMMaskGenerator(
            **{"vocabulary_size": 100, "mask_selection_rate": 0.1, "mask_token_id": 1} | options
        )


def test_bad_input():
    assert_refuses(make(), [[0.5]], match="integer ids")
    assert_refuses(preproc.MaskedLMMaskGenerator(999, 0.1, 1), np.ones((1, 2), np.uint8), match="cannot hold")
    assert_refuses(make(), [[5], [6, 7]], word_ids=[[0], [0]], match="differ in length in row 1")
    assert_refuses(make(), [[5]], example_ids=[1, 2], match="`example_ids` has 2 rows")
