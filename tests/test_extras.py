import importlib
import re
import sys

import pytest

from poikeras import PoikerasError
from poikeras.extras import needs_package

OPTIONAL = [
    ("pan2018.word_vectors", "gensim", "python tools/install_gensim.py"),
    ("poikeras.data.hydration.x_api", "tweepy", "pip install '.[hydrate]'"),
]


@pytest.mark.parametrize(("module", "package", "command"), OPTIONAL)
def test_a_missing_package_gives_its_install_command(module, package, command, monkeypatch):
    monkeypatch.delitem(sys.modules, module, raising=False)
    for name in [package, *(name for name in sys.modules if name.startswith(f"{package}."))]:
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(PoikerasError, match=rf"package {package}.* {re.escape(command)}$"):
        importlib.import_module(module)


def test_a_broken_package_keeps_its_own_error():
    with pytest.raises(ImportError, match="no_such_name"), needs_package("This", "a command"):
        from json import no_such_name  # noqa: F401
