import os
from pathlib import Path

import keras
import pytest

import poikeras
from tests.support import python

JAX = {
    "KERAS_BACKEND": "jax",
    # Nearly all of the time goes to compiling tiny kernels, and this shortens it.
    "JAX_DISABLE_MOST_OPTIMIZATIONS": "1",
}


def test_the_layers_pass_on_jax():
    tests = Path(__file__).with_name("test_fusions.py")
    environment = os.environ | JAX | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    result = python("-m", "pytest", "-q", "--noconftest", tests, env=environment)
    assert result.returncode == 0, result.stdout


def test_the_command_line_uses_tensorflow_whatever_keras_is_set_to(cli, monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "jax")
    assert cli("--help")[0] == 0
    assert os.environ["KERAS_BACKEND"] == "tensorflow"


def test_python_is_told_which_backend_training_needs(monkeypatch):
    monkeypatch.setattr(keras.backend, "backend", lambda: "jax")
    with pytest.raises(poikeras.PoikerasError, match=r"jax backend.*KERAS_BACKEND=tensorflow"):
        poikeras.PostClassifier()
