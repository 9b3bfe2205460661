import os
from pathlib import Path

from tests.support import python


def test_the_layers_pass_on_jax():
    tests = Path(__file__).with_name("test_fusions.py")
    result = python("-m", "pytest", "-q", tests, env=os.environ | {"KERAS_BACKEND": "jax"})
    assert result.returncode == 0, result.stdout
