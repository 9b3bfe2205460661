import atexit
import gc
import json
import os
import re
import string
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

from poikeras.catalog import FUSIONS
from poikeras.data.demo import write_demo
from poikeras.deploy.versions import add_version
from tests.support import OBJECT_WIDTH, object_row

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["POIKERAS_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def replay():
    """Exports skip their replay in a fresh process, which takes seconds. Returns the real one."""
    from poikeras.deploy import checks

    with pytest.MonkeyPatch.context() as patch:
        real = checks._fresh_process
        patch.setattr(checks, "_fresh_process", lambda: nullcontext(lambda draft: None))
        yield real


@pytest.fixture
def replayed_exports(replay, monkeypatch):
    """In this test, exports take every check."""
    monkeypatch.setattr("poikeras.deploy.checks._fresh_process", replay)


@pytest.fixture(scope="session", autouse=True)
def real_few_labels():
    """The tests' small tables stand for large ones, and so are split. Returns the real limit."""
    from poikeras.config import posts

    real, posts.FEW_LABELS = posts.FEW_LABELS, 0
    return real


@pytest.fixture
def few_labels(real_few_labels, monkeypatch):
    """In this test, a small table is cross-validated, as a user's is."""
    monkeypatch.setattr("poikeras.config.posts.FEW_LABELS", real_few_labels)


@pytest.fixture(scope="session", autouse=True)
def real_engines():
    """Converting a tiny encoder takes longer than training it. Returns the presets' engines."""
    from poikeras.config.posts import PRESETS

    return {name: preset.pop("engine") for name, preset in PRESETS.items() if "engine" in preset}


@pytest.fixture
def preset_engines(real_engines, monkeypatch):
    """In this test, each preset takes the engine that it does for a user."""
    from poikeras.config.posts import PRESETS

    for name, engine in real_engines.items():
        monkeypatch.setitem(PRESETS[name], "engine", engine)


@pytest.fixture
def empty_exports(monkeypatch):
    """For tests that write a run folder and never read its export, which is the slow part."""
    monkeypatch.setattr(
        "poikeras.deploy.export.export_model", lambda _, base, engine: add_version(base, Path.mkdir)
    )


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    return write_demo(tmp_path_factory.mktemp("demo"), posts_per_type=20, with_splits=False)


@pytest.fixture
def frame(table):
    posts = pd.read_csv(table, keep_default_na=False)
    posts["image"] = [str(table.parent / name) if name else "" for name in posts["image"]]
    return posts


@pytest.fixture(scope="session")
def tiny(tmp_path_factory, table):
    """Options for two tiny random encoders, saved as keras-hub presets."""
    import keras
    import keras_hub

    keras.utils.set_random_seed(0)
    text, image = (str(tmp_path_factory.mktemp(name)) for name in ("bert", "resnet"))
    words = set(re.findall(r"[a-z]{2,}", table.read_text().lower()))
    letters = string.ascii_lowercase + string.digits
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(words)]
    vocabulary += [*letters, *string.punctuation, *(f"##{letter}" for letter in letters)]
    keras_hub.tokenizers.BertTokenizer(vocabulary, lowercase=True).save_to_preset(text)
    keras_hub.models.BertBackbone(len(vocabulary), 1, 2, 32, 32, dropout=0.0).save_to_preset(text)
    keras_hub.models.ResNetBackbone(
        input_conv_filters=[64],
        input_conv_kernel_sizes=[3],
        stackwise_num_filters=[64],
        stackwise_num_blocks=[1],
        stackwise_num_strides=[1],
        block_type="basic_block",
        image_shape=(32, 32, 3),
    ).save_to_preset(image)
    converter = keras_hub.layers.ResNetImageConverter(scale=[1 / 128] * 3, offset=[-1.0] * 3)
    converter.save_to_preset(image)
    return {"text_encoder": text, "image_encoder": image}


@pytest.fixture(scope="session")
def objects(tmp_path_factory, table):
    """A TSV file of one to four objects for each demo photo, whose features give its class away."""
    posts = pd.read_csv(table).dropna()
    path, rng = tmp_path_factory.mktemp("objects") / "objects.tsv", np.random.default_rng(0)
    kinds, names = pd.factorize(posts["label"])
    path.with_name("objects_vocab.txt").write_text("\n".join(f"{name} thing" for name in names))
    rows = []
    for image, kind in zip(posts["image"], kinds, strict=True):
        features = rng.random((rng.integers(1, 5), OBJECT_WIDTH)) + 2 * np.eye(OBJECT_WIDTH)[kind]
        rows.append(object_row(Path(image).stem, features, [kind] * len(features)))
    path.write_text("".join(rows))
    return path


@pytest.fixture(scope="session")
def lxmert(tmp_path_factory, tiny):
    """A tiny random LXMERT, laid out as a `transformers` checkpoint."""
    import keras_hub
    from safetensors.numpy import save_file

    from poikeras.encoders import lxmert, lxmert_weights

    folder = tmp_path_factory.mktemp("lxmert")
    words = keras_hub.tokenizers.Tokenizer.from_preset(tiny["text_encoder"]).get_vocabulary()
    sizes = dict(
        zip(lxmert.SIZES, [len(words), 16, 2, 16, 512, 1, 1, 1, OBJECT_WIDTH, 0.0], strict=True)
    )
    weights = {
        f"lxmert.{name}.{suffix}": np.ascontiguousarray(weight.numpy())
        for layer, name in lxmert_weights._places(lxmert.Lxmert(sizes))
        for weight, suffix in zip(layer.weights, ("weight", "bias"), strict=False)
    }
    save_file(weights, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(sizes | {"model_type": "lxmert"}))
    (folder / "vocab.txt").write_text("\n".join(words))
    return str(folder)


@pytest.fixture(scope="session")
def make(request, tiny):
    """Makes a classifier that trains in a second or two."""
    import poikeras

    def make(**options):
        uses = FUSIONS[options.get("fusion", "text")]
        if "objects" in uses.columns:
            options.setdefault("objects", request.getfixturevalue("objects"))
        if uses.own_encoder:
            options.setdefault("image_encoder", request.getfixturevalue("lxmert"))
        quick = {"preset": "fast", "epochs": 2, "batch_size": 16, "verbose": False}
        return poikeras.PostClassifier(**tiny | quick | options)

    return make


@pytest.fixture(scope="session")
def run(make, table, tmp_path_factory):
    """A finished run folder. Tests must not change it."""
    folder = tmp_path_factory.mktemp("runs") / "run"
    make(epochs=12, learning_rate=0.01).fit(table, out=folder)
    return folder


@pytest.fixture(scope="session")
def classifier(run):
    """That run, loaded. Tests must not change it."""
    import poikeras

    return poikeras.load(run, verbose=False)


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process, and returns its exit code and what it printed."""
    from poikeras.cli import main

    def cli(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return (stop.value.code, *capsys.readouterr())

    return cli


def pytest_collection_modifyitems(items):
    """The slowest files go first, so that no worker is left with one at the end."""
    slowest = (
        "test_real_weights",
        "test_conformance",
        "test_verbs",
        "test_devices",
        "test_systems",
    )
    items.sort(key=lambda item: item.path.stem not in slowest)


def pytest_configure(config):
    gc.set_threshold(50_000, 20, 100)  # These two are as in the command line.
    atexit.register(gc.freeze)
    if "PYTEST_XDIST_WORKER" in os.environ:  # The workers fill the cores, and the models are tiny.
        os.environ |= dict.fromkeys(("TF_NUM_INTRAOP_THREADS", "OMP_NUM_THREADS"), "1")
    elif config.getoption("numprocesses", None):
        return  # This process only hands out the tests.
    import tensorflow as tf

    # Two logical devices stand in for two GPUs. This has to precede TensorFlow's first op.
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    # Optimising a tiny model's graphs takes longer than running them. Exports are still optimised.
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
