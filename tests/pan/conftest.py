import shutil

import pytest

from pan2018.demo import write_demo


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    return write_demo(tmp_path_factory.mktemp("pan"), authors=24)


@pytest.fixture
def corpus(demo, tmp_path):
    """A copy of the English training authors, for a test to damage."""
    shutil.copytree(demo / "train" / "en", tmp_path / "corpus" / "en")
    return tmp_path / "corpus"
