"""A second run, of a byte-pair encoder, in folders whose names look like patterns."""

import copy
import shutil
import tempfile
import zipfile

import keras_hub
import numpy as np
import pandas as pd
import pytest
from keras_hub.src.tokenizers.byte_pair_tokenizer import bytes_to_unicode

from poikeras import PoikerasError
from poikeras.deploy import checks, server
from poikeras.deploy.client import Client
from poikeras.deploy.saved import Export
from poikeras.deploy.versions import SIGNATURE
from tests.deploy.servers import Stock, serving
from tests.support import IMAGES, TEXTS

NAME = "Zebulon"
POSTS = {"text": [text.encode() for text in TEXTS], "image": IMAGES}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """It is the working directory, and holds the cache and the temporary files."""
    folder = tmp_path_factory.mktemp("odd") / "café [a-z]*?"
    folder.mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("POIKERAS_CACHE", str(folder / "cache"))
        patch.setenv("TMPDIR", str(folder))
        patch.setattr(tempfile, "tempdir", str(folder))
        yield folder


@pytest.fixture(scope="module")
def other_run(home, make, table):
    tokens = ["<s>", "<pad>", "</s>", "<mask>", *bytes_to_unicode()[1], "th", "the"]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    keras_hub.tokenizers.RobertaTokenizer(vocabulary, ["t h", "th e"]).save_to_preset("roberta")
    keras_hub.models.RobertaBackbone(len(tokens), 1, 1, 8, 8).save_to_preset("roberta")
    posts = pd.read_csv(shutil.copytree(table.parent, home / "data") / table.name)
    posts.assign(text=posts["text"] + f" {NAME}").to_csv("data/named.csv", index=False)
    make(text_encoder="roberta", epochs=1).fit("data/named.csv", out="proj [2027]/run")
    return home / "proj [2027]" / "run"


@pytest.fixture(scope="module")
def other(other_run):
    return Export(other_run / "export" / "1")


def test_a_byte_pair_model_holds_no_word_of_a_post_and_learns_none(other_run):
    files = [path.read_bytes() for path in (other_run / "export").rglob("*") if path.is_file()]
    with zipfile.ZipFile(other_run / "model.keras") as archive:
        files += map(archive.read, archive.namelist())
    for spelling in (NAME, " ".join(NAME)):  # keras-hub's cache has spaces between the tokens.
        assert not any(spelling.encode() in file for file in files)
    graph = checks._read_graph(other_run / "export" / "1").graph_def
    assert not [node.op for node in graph.node if "Mutable" in node.op]


@pytest.mark.usefixtures("replayed_exports")
def test_the_verbs_work_under_such_names(cli, other_run, table, monkeypatch):
    assert cli("export", "proj [2027]/run", "--to", "models [x]")[0] == 0
    assert cli("records", "--data", table, "--out", "records [x]")[0] == 0
    monkeypatch.chdir(other_run.parent)
    code, printed, _ = cli("predict", "run", "--data", table)
    assert (code, len(printed.splitlines())) == (0, 161)


def without_its_own_signature(export):
    """As stock TF Serving shows an export that an earlier release wrote."""
    old = copy.copy(export)
    old.signatures = {SIGNATURE: export.signatures[SIGNATURE]}
    return old


def test_the_graph_itself_has_the_signature_that_names_it(other_run, other, export):
    stored = checks._read_graph(other_run / "export" / "1").signature_def
    assert stored[other.identity] == stored[SIGNATURE]
    assert other.identity != export.identity


@pytest.mark.parametrize(
    ("kind", "shown"),
    [(server.Service, copy.copy), (Stock, copy.copy), (Stock, without_its_own_signature)],
)
def test_a_client_refuses_another_model_of_the_same_classes(kind, shown, export, other, expected):
    assert (other.classes, other.outputs) == (export.classes, export.outputs)
    service = kind(shown(export), "poi", 1)
    with serving(service) as address, Client(address, "poi") as client:
        full_batch = {name: values * 8 for name, values in POSTS.items()}
        scores = client(**full_batch)["scores"]
        np.testing.assert_allclose(scores, np.tile(expected, (8, 1)), atol=1e-5)
        assert Client(address, "poi").identity == client.identity

        service.export = shown(other)
        with pytest.raises(PoikerasError, match="now serves another model"):
            client(**POSTS)
        assert Client(address, "poi").identity != client.identity

        service.export = shown(export)  # A restart on the same model does no harm.
        np.testing.assert_allclose(client(**POSTS)["scores"], expected, atol=1e-5)
