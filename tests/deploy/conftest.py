import pytest

from poikeras.deploy.saved import Export
from tests.support import IMAGES, TEXTS


@pytest.fixture(scope="session")
def export(run):
    return Export(run / "export" / "1")


@pytest.fixture(scope="session")
def expected(classifier):
    return classifier.model_({"text": TEXTS, "image": IMAGES}).numpy()
