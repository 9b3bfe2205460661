"""A new input and a new fusion need no change to the package."""

import numpy as np
import pandas as pd
import pytest

import poikeras
from poikeras import PoikerasError
from poikeras.catalog import FUSIONS, INPUTS
from poikeras.deploy.client import Client
from poikeras.deploy.server import start_server
from tests.toys import Stars, TextAndStars

NEW = pd.DataFrame({"text": "the pizza", "stars": [1, 5, None]})


@pytest.fixture(scope="module", autouse=True)
def registered():
    poikeras.register_input("stars", Stars)
    poikeras.register_fusion("with_stars", TextAndStars, inputs=["text", "stars"])
    yield
    del INPUTS["stars"], FUSIONS["with_stars"]


@pytest.fixture(scope="module")
def reviews(table, tmp_path_factory):
    """Only the stars tell the label."""
    posts = pd.read_csv(table)[["text"]]
    posts["stars"] = np.random.default_rng(0).integers(1, 6, len(posts))
    posts["label"] = np.where(posts["stars"] > 3, "good", "bad")
    path = tmp_path_factory.mktemp("reviews") / "reviews.csv"
    posts.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def options():
    return {"fusion": "with_stars", "epochs": 6, "learning_rate": 0.05}


@pytest.fixture(scope="module")
def trained(make, options, reviews):
    return make(**options).fit(reviews, out=reviews.parent / "run")


def test_it_trains_and_is_saved(trained, reviews):
    assert trained.metrics_["test"]["accuracy"] > 0.9
    assert list(trained.predict(NEW)[:2]) == ["bad", "good"]
    loaded = poikeras.load(reviews.parent / "run", verbose=False)
    np.testing.assert_allclose(loaded.predict_proba(NEW), trained.predict_proba(NEW), atol=1e-6)
    with pytest.raises(PoikerasError, match="no column 'stars'"):
        loaded.predict(["the pizza"])


def test_its_export_is_served_and_needs_no_registering(trained, reviews, monkeypatch):
    expected = trained.predict_proba(NEW)
    monkeypatch.delitem(INPUTS, "stars")
    monkeypatch.delitem(FUSIONS, "with_stars")
    server, port, _ = start_server(reviews.parent / "run" / "export", "a", host="127.0.0.1", port=0)
    with Client(f"127.0.0.1:{port}", "a") as client:
        assert client.inputs == {"text", "image", "stars"}
        np.testing.assert_allclose(client.predict(NEW).filter(like="p_"), expected, atol=1e-5)
    server.stop(0)
    with pytest.raises(PoikerasError, match=r"fusion 'with_stars'.*register_fusion"):
        poikeras.load(reviews.parent / "run")


def test_it_is_explained(trained):
    why = trained.explain("the pizza", stars=5)
    _, five, none = trained.predict_proba(NEW)[:, list(trained.classes_).index("good")]
    assert (why.predicted, len(why.words)) == ("good", 2)
    assert why.changes["stars"] == pytest.approx(none - five, abs=1e-5)
    assert "Without the <bdi>stars</bdi>" in why._repr_html_()


def test_records_hold_its_column(cli, make, options, trained, reviews, tmp_path):
    assert cli("records", "--data", reviews, "--out", tmp_path / "records")[0] == 0
    assert make(**options).fit(tmp_path / "records").metrics_ == trained.metrics_


def test_an_input_cannot_take_a_reserved_column():
    with pytest.raises(PoikerasError, match="can't be called 'label'"):
        poikeras.register_input("leak", type("Leak", (Stars,), {"column": "label"}))
