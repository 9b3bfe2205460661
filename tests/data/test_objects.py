import copy

import numpy as np
import pandas as pd
import pytest

from poikeras import PoikerasError
from poikeras.data.layout import Layout
from poikeras.data.objects import read_objects
from poikeras.data.posts import read_posts
from tests.support import OBJECT_WIDTH, OBJECTS, object_row

FEATURES = np.arange(80).reshape(40, 2)


@pytest.fixture
def read(tmp_path):
    def read(content, **columns):
        (tmp_path / "objects.tsv").write_bytes(content.encode())
        frame = pd.DataFrame(columns or {"image": ["photos/7.jpg", ""]}).assign(text="")
        posts = read_posts(frame, Layout(objects=str(tmp_path / "objects.tsv")), labelled=False)
        return [read_objects(cell) for cell in posts.rows["objects"]]

    return read


@pytest.mark.parametrize("name", ["7", "7.jpg", "photos\\7.jpg"])
@pytest.mark.parametrize("tags", [None, range(40)])
def test_both_layouts_give_shares_of_the_photo_and_at_most_36(read, name, tags):
    lines = f"\ufeff{object_row(name, FEATURES, tags)}\n{object_row('8', [[0, 0]], tags and [0])}"
    found, absent = read(lines.replace("\n", "\r\n"))
    np.testing.assert_allclose(found.values[1], [0.1, 0.1, 0.5, 1, 2, 3])
    assert (len(found.values), len(found.tags), absent.packed()) == (36, 36 * bool(tags), b"")


def test_a_few_photos_may_have_no_row(read):
    content = "".join(object_row(number, FEATURES[:1]) for number in range(9))
    found = read(content, image=[f"{number}.jpg" for number in range(10)])
    assert [len(objects.values) for objects in found] == [1] * 9 + [0]


def test_a_table_without_photos_is_joined_by_its_ids(read):
    assert len(read(object_row("007", FEATURES[:2]), id=["007"])[0].values) == 2


@pytest.mark.parametrize(
    ("content", "columns", "message"),
    [
        (object_row("8", FEATURES), {}, "no row for 1 of 1 photo.*'photos/7.jpg'.*'8'"),
        (object_row("7", FEATURES)[:-30], {}, "row 1: the objects can't be read"),
        (object_row("7", [[np.nan]]), {}, "row 1: the objects can't be read"),
        ("\n7,200,100\n", {}, "row 2: a row of objects has 6 or 10 cells"),
        (object_row("7", FEATURES), {"image": ["a/7.jpg", "b/7.jpg"]}, "fits both"),
    ],
    ids=["missing", "cut", "nan", "commas", "ambiguous"],
)
def test_bad_files_are_named(read, content, columns, message):
    with pytest.raises(PoikerasError, match=message):
        read(content, **columns)


@pytest.fixture(scope="module")
def guided(make, table):
    """Its posts all have one text, so that only the objects can tell their classes."""
    posts = pd.read_csv(table).assign(text="the pizza")
    posts["image"] = posts["image"].map(lambda name: str(table.parent / name), na_action="ignore")
    return make(fusion="guided", epochs=12, learning_rate=0.01).fit(posts)


def test_the_commonest_objects_are_listed_and_reported(cli, table, objects, guided):
    assert "Food: Food thing\n" in cli("objects", "--data", table, "--objects", objects)[1]
    metrics = guided.metrics_
    assert metrics["objects"]["Food"] == ["Food thing"]
    assert metrics["dev"]["with_image"]["accuracy"] > 0.8


def test_an_object_model_is_never_run_on_text_alone_by_accident(make, table, guided):
    with pytest.raises(PoikerasError, match="with objects"):
        make(fusion="guided", objects=None).fit(table)
    classifier = copy.copy(guided)
    reply = classifier.run_.backend(
        text=[b""] * 4, objects=[b"", b"junk", OBJECTS[1], b"\xff" * 48]
    )
    assert reply["image_status"].tolist() == [b"none", b"unreadable", b"ok", b"unreadable"]
    assert np.isfinite(reply["scores"]).all()
    classifier.set_params(objects=None)
    with pytest.raises(PoikerasError, match="with objects"):
        classifier.predict(table)
    with pytest.raises(PoikerasError, match="with objects"):
        classifier.predict(pd.DataFrame({"id": [1, 2], "text": "a"}))


@pytest.mark.parametrize("features", [np.ones((1, 5)), -np.ones((1, OBJECT_WIDTH))])
def test_lxmert_refuses_another_detectors_features(make, frame, features, tmp_path):
    (tmp_path / "o.tsv").write_text("".join(object_row(n, features) for n in frame["id"]))
    with pytest.raises(PoikerasError, match="only the features of Faster R-CNN"):
        make(fusion="lxmert", objects=tmp_path / "o.tsv").fit(frame)


def test_the_ensemble_asks_lxmert_only_about_posts_with_objects(make, table):
    model = make(fusion="ensemble", epochs=1).fit(table).model_
    posts = {"text": ["the pizza"] * 2, "objects": OBJECTS[:2]}
    before = model(posts).numpy()
    for voter, row in (
        (model.head.fuser.image_projection, 1),
        (model.head.fuser.text_projection, 0),
    ):
        voter.bias.assign_add(np.arange(8, dtype=np.float32))
        before, changed = model(posts).numpy(), np.abs(model(posts) - before).max(axis=1) > 1e-6
        assert changed.tolist() == [row == 0, row == 1]
