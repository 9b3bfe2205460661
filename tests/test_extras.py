import importlib
import sys

import pytest

from poikeras import PoikerasError
from poikeras.extras import needs_extra

OPTIONAL = [
    ("pan2018.word_vectors", "gensim", "word-vectors"),
    ("poikeras.data.hydration.x_api", "tweepy", "hydrate"),
]


@pytest.mark.parametrize(("module", "package", "extra"), OPTIONAL)
def test_a_missing_package_gives_its_install_command(module, package, extra, monkeypatch):
    monkeypatch.delitem(sys.modules, module, raising=False)
    for name in [package, *(name for name in sys.modules if name.startswith(f"{package}."))]:
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(PoikerasError, match=rf"package {package}.* pip install '\.\[{extra}\]'$"):
        importlib.import_module(module)


def test_a_broken_package_keeps_its_own_error():
    with pytest.raises(ImportError, match="no_such_name"), needs_extra("hydrate", "This"):
        from json import no_such_name  # noqa: F401
