import shutil

import pytest

from pan2018 import training
from pan2018.demo import write_demo
from pan2018.encoded import Encoders
from pan2018.presets import AuthorConfig


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    return write_demo(tmp_path_factory.mktemp("pan"), authors=24)


@pytest.fixture
def corpus(demo, tmp_path):
    """A copy of the English training authors, for a test to damage."""
    shutil.copytree(demo / "train" / "en", tmp_path / "corpus" / "en")
    return tmp_path / "corpus"


@pytest.fixture(scope="session")
def encoders():
    return Encoders(AuthorConfig.create())


@pytest.fixture(autouse=True)
def quick_fits(encoders, monkeypatch):
    """Fits share their encoders."""
    monkeypatch.setattr(training, "Encoders", lambda _: encoders)
