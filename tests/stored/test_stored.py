"""Configs, pickles and `.keras` files: those of every format so far open, and a newer one is refused."""

import copy
import json
import lzma
import pickle
import shutil
import zipfile
from pathlib import Path

import pytest

import preproc
from preproc.decorator.step import FORMAT_VERSION
from tests.conformance import plain
from tests.every_step import NAMES, TEXTS, TOKENIZERS, every_step
from tests.stored.write import as_json, model_results

FOLDERS = [Path(__file__).with_name(f"v{version}") for version in range(1, FORMAT_VERSION + 1)]
NEWER = f"stored in format version {FORMAT_VERSION + 1}.*Upgrade preproc"
every_version = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


def results_in(folder):
    return json.loads((folder / "results.json").read_text())


def _from_configs(folder):
    configs = json.loads(lzma.decompress((folder / "configs.json.xz").read_bytes()))
    return {name: getattr(preproc, name).from_config(config) for name, config in configs.items()}


def _from_pickle(folder):
    return pickle.loads(lzma.decompress((folder / "steps.pickle.xz").read_bytes()))


@every_version
@pytest.mark.parametrize("read", [_from_configs, _from_pickle])
def test_stored_steps_give_the_results_that_they_gave(folder, read):
    results = {name: as_json(step(every_step()[name][1])) for name, step in read(folder).items()}
    assert results == {name: value for name, value in results_in(folder).items() if name != "model"}


def test_the_newest_files_have_every_step():
    assert set(results_in(FOLDERS[-1])) == {*NAMES, "model"}


@pytest.mark.parametrize("name", NAMES)
def test_every_copy_keeps_every_option(name):
    step = every_step()[name][0]()
    config = json.loads(json.dumps(step.get_config()))
    for twin in (copy.deepcopy(step), pickle.loads(pickle.dumps(step)), type(step).from_config(config)):
        assert (type(twin), repr(twin)) == (type(step), repr(step))
        assert json.loads(json.dumps(twin.get_config())) == config


@pytest.mark.parametrize("name", NAMES)
def test_a_newer_config_or_pickle_is_refused_by_name(name, monkeypatch):
    step = every_step()[name][0]()
    with monkeypatch.context() as patch:
        patch.setattr("preproc.decorator.step.FORMAT_VERSION", FORMAT_VERSION + 1)
        config, pickled = step.get_config(), pickle.dumps(step)
    with pytest.raises(ValueError, match=NEWER):
        type(step).from_config(config)
    with pytest.raises(ValueError, match=NEWER):
        pickle.loads(pickled)


@pytest.mark.parametrize("name", ["python-docs", "python-docs-unigram"])
def test_a_stored_tokenizer_needs_no_file(name, tmp_path):
    folder = shutil.copytree(TOKENIZERS / name, tmp_path / name)
    tokenizer = preproc.load_tokenizer(folder)
    config = json.dumps(tokenizer.get_config())
    shutil.rmtree(folder)
    assert name not in config
    assert type(tokenizer).from_config(json.loads(config))(TEXTS) == tokenizer(TEXTS)


@pytest.mark.needs("keras")
class TestKerasFiles:
    @pytest.fixture
    def load(self):
        import keras

        import preproc.layers  # noqa: F401

        return lambda path: keras.saving.load_model(path, safe_mode=True)

    @every_version
    @pytest.mark.parametrize("saved_on", ["tensorflow", "jax", "torch"])
    def test_a_model_from_any_backend_loads_on_this_one(self, load, folder, saved_on):
        assert model_results(load(folder / f"{saved_on}.keras")) == results_in(folder)["model"]

    @pytest.mark.filterwarnings("ignore:.*not yet been built")
    def test_every_layer_is_kept(self, load, tmp_path):
        import keras

        layers = [make() for make, _ in every_step(preproc.layers).values()]
        keras.Sequential([keras.layers.Pipeline(layers)]).save(tmp_path / "model.keras")
        loaded = load(tmp_path / "model.keras").layers[0].layers
        for layer, twin, (_, batch) in zip(layers, loaded, every_step().values(), strict=True):
            assert twin.get_config() == layer.get_config()
            assert plain(twin(batch)) == plain(layer(batch))

    @pytest.mark.parametrize("name", ["TextPreprocessor", "StartEndPacker", "MaskedLMMaskGenerator"])
    def test_a_users_config_can_hold_a_plain_step(self, load, name):
        import keras

        step = every_step()[name][0]()
        stored = json.loads(json.dumps(keras.saving.serialize_keras_object({"step": step})))
        assert keras.saving.deserialize_keras_object(stored)["step"].get_config() == step.get_config()

    def test_a_newer_file_is_refused_by_name(self, load, tmp_path):
        stamp = b'"format_version": %d'
        with (
            zipfile.ZipFile(FOLDERS[-1] / "jax.keras") as old,
            zipfile.ZipFile(tmp_path / "a.keras", "w") as new,
        ):
            for name in old.namelist():
                new.writestr(
                    name, old.read(name).replace(stamp % FORMAT_VERSION, stamp % (FORMAT_VERSION + 1))
                )
        with pytest.raises((TypeError, ValueError), match=NEWER):
            load(tmp_path / "a.keras")
