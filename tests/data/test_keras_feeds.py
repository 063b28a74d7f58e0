"""`for_keras()` on the backend that Keras has. Each of tox's environments gives it another."""

import numpy as np
import pytest

import preproc
from preproc import ArrayAdapter, adapt
from preproc.data import keras_feeds
from tests.data.samples import read

pytestmark = [pytest.mark.needs("keras"), pytest.mark.filterwarnings("ignore:`shuffle=True` was passed")]


def compiled(model):
    model.compile("sgd", "mse")
    return model


def linear():
    import keras

    return compiled(keras.Sequential([keras.layers.Dense(1, kernel_initializer="ones")]))


def trained_on(feed, **options):
    """The first label of each batch that `fit` trains a new model on, by epoch."""
    import keras

    epochs = []

    class First(keras.metrics.Metric):
        def __init__(self):
            super().__init__(name="first")
            self.value = self.add_variable((), "zeros")

        def update_state(self, y_true, y_pred, sample_weight=None):
            self.value.assign(keras.ops.ravel(y_true)[0])

        def result(self):
            return keras.ops.convert_to_tensor(self.value)

    model = keras.Sequential([keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(0.0), "mse", metrics=[First()])
    note = keras.callbacks.LambdaCallback(
        on_epoch_begin=lambda *_: epochs.append([]),
        on_train_batch_end=lambda _, logs: epochs[-1].append(int(logs["first"])),
    )
    model.fit(feed, callbacks=[note], verbose=0, **options)
    return epochs


def numbered(**options):
    return ArrayAdapter(np.ones((12, 2)), np.arange(12), batch_size=3, seed=0, **options)


def firsts(adapter):
    return [y[0] for _, y in read(adapter)]


def test_fit_has_the_adapters_own_order_from_its_first_epoch():
    reference = numbered(shuffle=True)
    assert trained_on(numbered(shuffle=True).for_keras(), epochs=3) == [firsts(reference) for _ in range(3)]


def test_steps_per_epoch_carries_a_pass_across_epochs():
    assert trained_on(numbered().for_keras(), epochs=3, steps_per_epoch=2) == [[0, 3], [6, 9], [0, 3]]


def test_fit_resumes_in_mid_epoch_and_later_epochs_are_whole():
    first, resumed = numbered(), numbered(transform=np.negative)
    next(iter(first))
    resumed.load_state_dict(first.state_dict())
    assert trained_on(resumed.for_keras(), epochs=2) == [[3, 6, 9], [0, 3, 6, 9]]
    assert resumed.state_dict()["epoch"] == 2


def stream():
    return ((np.ones((2, 2)), np.full(2, i)) for i in range(4))


def test_a_generator_loses_no_batch_to_building_the_model():
    assert trained_on(adapt(stream()).for_keras()) == [[0, 1, 2, 3]]


def test_a_stream_of_unknown_length_runs_for_several_epochs():
    assert trained_on(adapt(stream).for_keras(), epochs=2) == [[0, 1, 2, 3]] * 2


def test_predict_starts_at_the_first_row_after_a_pass_that_was_cut_short():
    model, x = linear(), np.arange(12.0).reshape(6, 2)
    feed = ArrayAdapter(x, x.sum(1), batch_size=2).for_keras()
    for steps in (2, 1, None):
        assert model.evaluate(feed, steps=steps, verbose=0) == 0
        assert model.predict(feed, verbose=0).ravel().tolist() == x.sum(1).tolist()


@pytest.mark.needs("scipy")
def test_sparse_input_and_weights():
    import scipy.sparse

    x = scipy.sparse.random(10, 6, density=0.4, format="csr", random_state=0)
    y, model = np.arange(10) % 2, linear()
    np.testing.assert_allclose(
        model.predict(ArrayAdapter(x, batch_size=5).for_keras(), verbose=0), x.sum(1), 1e-5
    )
    feed = ArrayAdapter(x, y, batch_size=5, class_weight={0: 1, 1: 3}).for_keras()
    before = model.evaluate(feed, verbose=0)
    assert before == pytest.approx(np.mean((x.toarray().sum(1) - y) ** 2 * (1 + 2 * y)), 1e-4)
    model.fit(feed, epochs=2, verbose=0)
    assert model.evaluate(feed, verbose=0) < before


def test_batches_whose_width_changes_and_several_inputs_with_no_labels():
    import keras

    ids, other = keras.Input((None,), dtype="int32"), keras.Input((1,))
    pooled = keras.layers.GlobalAveragePooling1D()(keras.layers.Embedding(9, 1)(ids))
    model = compiled(keras.Model([ids, other], pooled + other))
    x = [[1, 2, 3]] * 4 + [[1, 2, 3, 4, 5]] * 2, np.ones((6, 1))

    @preproc.tf_preprocessing_function(written_in="portable")
    def pad(x):
        return x[0].to_dense(), x[1]

    feed = ArrayAdapter(x, np.zeros(6), batch_size=2, transform=pad).for_keras()
    before = model.evaluate(feed, verbose=0)
    model.fit(feed, validation_data=feed, verbose=0)
    assert model.evaluate(feed, verbose=0) < before
    for unlabelled in (
        ArrayAdapter(x, batch_size=2, transform=lambda x: (pad(x),)),  # Or the second would be the labels.
        ArrayAdapter((np.ones((6, 3), "int32"), x[1]), batch_size=2),
    ):
        assert model.predict(unlabelled.for_keras(), verbose=0).shape == (6, 1)


def test_several_outputs_with_weights():
    import keras

    x = keras.Input((1,))
    model = keras.Model(x, {"a": x * 0, "b": x * 0})
    model.compile("sgd", {"a": "mse", "b": "mse"})
    arrays = np.ones((2, 1)), {"a": np.ones(2), "b": np.ones(2)}, np.array([1.0, 3.0])
    for class_weight, loss in ((None, 4), ({"a": {1: 10}}, 22)):
        feed = ArrayAdapter(*arrays, class_weight=class_weight).for_keras()
        assert model.evaluate(feed, verbose=0, return_dict=True)["loss"] == pytest.approx(loss)


@pytest.mark.parametrize(
    ("x", "message"),
    [(["a"], "has text"), ([[1], [2, 3]], "different lengths"), ([2**40 + 5], "jax_enable_x64")],
)
@pytest.mark.needs("jax")
def test_what_keras_cannot_take_on_jax_is_refused(x, message):
    with pytest.raises(ValueError, match=message):
        list(keras_feeds._KerasPasses(ArrayAdapter(x), "jax"))
