"""Several texts, several photos, several labels, metadata and links, through every interface."""

import base64
import io
import json
import re
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import keras
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import poikeras
from poikeras import PoikerasError
from poikeras.data.albums import MAGIC, contact_sheet, pack_photos, unpack_photos
from poikeras.data.layout import Layout
from poikeras.data.posts import read_posts
from poikeras.data.splits import split_posts
from poikeras.deploy.client import Client
from poikeras.deploy.server import start_server
from poikeras.inputs.base import Part
from poikeras.preprocess.albums import AlbumSplitter
from tests.support import encoded, picture

FLAGS = "--text-column name --text-column about --image-column photos --feature-column price"
COLUMNS = {"text": ["name", "about"], "image": "photos"}


def tinted(seed, is_red):
    colours = np.asarray(picture(seed, (32, 32))) * ([0.3, 0.2, 0.2] if is_red else [0.2, 1, 1])
    return encoded(Image.fromarray(np.add(colours, [170 * is_red, 0, 0]).astype("u1")), "PNG")


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    """Each label shows in one way: `named` by which text has the pizza, `red` by one photo of up to
    three, and `dear` by the price."""
    folder, rng, rows = tmp_path_factory.mktemp("places"), np.random.default_rng(0), []
    for n in range(240):
        named, red, dear = rng.random(3) < 0.4
        photos = [f"{n}-{k}.png" for k in range(rng.integers(1, 4))]
        for k, name in enumerate(photos):
            (folder / name).write_bytes(tinted(3 * n + k, red and k == n % len(photos)))
        texts = [f"pizza {n}", f"hike {n}"][:: 1 if named else -1]
        labels = [name for name, has in (("named", named), ("red", red), ("dear", dear)) if has]
        price = f"{rng.integers(60, 99) if dear else rng.integers(1, 40)},5"
        rows.append([n, *texts, "|".join(photos), price, labels])
    table = pd.DataFrame(rows, columns=["id", "name", "about", "photos", "price", "label"])
    table.to_csv(folder / "places.csv", index=False, sep=";")
    return folder / "places.csv"


@pytest.fixture(scope="module")
def options():
    return {"preset": "default", "epochs": 4, "learning_rate": 0.02}


@pytest.fixture(scope="module")
def trained(make, places, options):
    classifier = make(columns=COLUMNS, features=["price"], **options)
    return classifier.fit(places, out=places.parent / "run")


@pytest.fixture
def posts(places):
    table = pd.read_csv(places, sep=";", dtype=str)
    paths = [[str(places.parent / name) for name in cell.split("|")] for cell in table["photos"]]
    return table.assign(photos=paths)


def test_each_label_is_learnt_from_the_one_place_where_it_shows(trained, places):
    report = trained.metrics_["test"]
    assert {name: row["f1"] > 0.85 for name, row in report["classes"].items()} == dict.fromkeys(
        ("dear", "named", "red"), True
    )
    assert set(trained.metrics_["mix"]) == {
        *["fusion", "text", "text_2", "image", "metadata"],
        *["any photo", "joint"],
    }
    page = (places.parent / "run" / "report.html").read_text()
    assert "Micro F1" in page
    assert "price" in page


def test_all_interfaces_give_one_answer(cli, trained, places, posts):
    run = places.parent / "run"
    stored = pd.read_csv(run / "predictions.csv", keep_default_na=False).set_index("id")
    scores, answers = trained.predict_proba(places), trained.predict(places)
    np.testing.assert_allclose(scores[stored.index], stored.filter(like="p_"), atol=5e-3)
    assert {len(labels) for labels in answers} == {0, 1, 2, 3}
    server, port, _ = start_server(run / "export", "a", host="127.0.0.1", port=0)
    with Client(f"127.0.0.1:{port}", "a") as client:
        assert client.inputs == {"text", "text_2", "image", "metadata"}
        served = client.predict(places)
    server.stop(0)
    printed = pd.read_csv(
        io.StringIO(cli("predict", run, "--data", places)[1]), keep_default_na=False
    )
    for table in (served, printed):
        np.testing.assert_allclose(table.filter(like="p_"), scores, atol=1e-4)
        assert table["predicted"].tolist() == ["|".join(labels) for labels in answers]
    post, model = posts.iloc[0], keras.saving.load_model(run / "model.keras")
    photos = [open(path, "rb").read() for path in post["photos"]]  # noqa: PTH123, SIM115
    raw = {"text": [post["name"]], "text_2": [post["about"]], "image": [photos]}
    raw["metadata"] = [post["price"].replace(",", ".")]
    np.testing.assert_allclose(model(raw), scores[:1], atol=1e-4)


def test_order_and_batch_mates_make_no_difference_and_anything_may_be_blank(trained, posts):
    posts = posts[:12].astype(object)
    scores = trained.predict_proba(posts)
    turned = posts.assign(photos=[paths[::-1] for paths in posts["photos"]])
    np.testing.assert_array_equal(trained.predict_proba(turned), scores)
    np.testing.assert_allclose(trained.predict_proba(posts[3:4]), scores[3:4], atol=1e-5)
    for blanks in (["name"], ["about"], ["name", "about"], ["photos"], ["price"]):
        changed = trained.predict_proba(posts.assign(**dict.fromkeys(blanks, "")))
        assert np.isfinite(changed).all()
        assert not np.allclose(changed, scores, atol=1e-3)
    empty = trained.predict_proba(posts.assign(name="", about="", photos="", price=""))
    np.testing.assert_allclose(empty, 0.4, atol=0.1)


def test_a_long_text_cuts_off_no_other(trained, posts):
    long = posts[:1].assign(name="hike " * 3000)
    first, second = (trained.predict_proba(long.assign(about=word)) for word in ("pizza", "hike"))
    assert np.abs(first - second).max() > 1e-3


def test_evaluate_shares_and_mistakes(cli, trained, places, tmp_path):
    run = places.parent / "run"
    options = ["--data", places, "--json", "--mistakes", tmp_path / "page.html"]
    reports = json.loads(cli("evaluate", run, *options)[1])
    assert reports["all"]["micro_f1"] == pytest.approx(trained.metrics_["test"]["micro_f1"])
    assert reports["all"]["posts"] == trained.metrics_["test"]["posts"]
    assert (tmp_path / "page.html").exists()
    np.testing.assert_allclose(trained.shares(places)["share"], 0.4, atol=0.15)


def test_an_explanation_covers_each_text_photo_and_field(cli, trained, places, posts, tmp_path):
    post = posts[posts["photos"].map(len) == 3].iloc[0]
    why = trained.explain([post["name"], post["about"]], post["photos"], price=post["price"])
    assert {side: len(parts) for side, parts in why.parts.items()} == {
        "text": 2,
        "text_2": 2,
        "image": 3,
        "metadata": 1,
    }
    assert sum(part.attention for part in why.regions) == pytest.approx(1, abs=1e-4)
    assert why.answer == "|".join(trained.predict(post.to_frame().T)[0])
    flags = ["--text", "pizza", "--text", "hike", "--feature", "price=80"]
    assert cli("predict", places.parent / "run", *flags)[1].startswith("Predicted: dear|named")
    assert "reads 2 text(s)" in cli("predict", places.parent / "run", *flags, "--text", "a")[2]


@pytest.mark.filterwarnings("error:You are using a softmax")
def test_an_explanation_names_its_texts_and_shades_them_on_one_scale(trained, posts):
    why = trained.explain(["pizza", "hike"], posts["photos"][0][0])
    assert list(why.changes) == ["text", "text_2", "image"]
    parts = {"text": [Part(text="a", change=-0.01)], "text_2": [Part(text="b", change=-0.5)]}
    page = replace(why, parts=parts)._repr_html_()
    assert "Without the text “<bdi>about</bdi>”" in page
    assert re.findall(r"rgba\(43, 102, 194, (.*?)\)", page) == ["0.01", "0.5"]


def test_records_and_compare(cli, make, tiny, trained, places, options, tmp_path):
    assert cli("records", "--data", places, *FLAGS.split(), "--out", tmp_path / "records")[0] == 0
    assert make(**options).fit(tmp_path / "records").metrics_["test"] == trained.metrics_["test"]
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in tiny.items()]
    flags += ["--fusions=text,concat", "--seeds=1", "--preset=fast", "--epochs=1"]
    flags += ["--out", tmp_path / "out", "--set-right", tmp_path / "page.html"]
    printed = cli("compare", "--data", places, *FLAGS.split(), *flags)[1]
    assert "| concat |" in printed and "| Exact match | Micro F1 |" in printed


def test_tuned_encoders_read_several_texts_and_photos(make, posts):
    classifier = make(preset="paper", fusion="xatt", epochs=1, columns=COLUMNS)
    classifier.fit(posts[:40], ["red" in labels for labels in posts["label"][:40]])
    scores = classifier.predict_proba(posts[:4])
    np.testing.assert_allclose(classifier.predict_proba(posts[1:2]), scores[1:2], atol=1e-5)


@pytest.mark.parametrize("as_matrix", [False, True])
def test_several_labels_come_back_in_the_form_of_y(make, as_matrix):
    texts = [f"visit {n}" for n in range(40)]
    y = [[1, 0, n % 10 == 0] if as_matrix else [7, 30][: 1 + (n % 10 == 0)] for n in range(40)]
    classifier = make(fusion="majority").fit(texts, y)
    assert classifier.classes_.tolist() == ([0, 1, 2] if as_matrix else [7, 30])
    answers = classifier.predict(texts).tolist()
    assert answers[0][:2] == [1, 0] if as_matrix else answers[0][0] == 7
    assert classifier.score(texts, answers) == 1


def test_an_empty_list_is_no_label_and_a_blank_is_unlabelled(make):
    table = pd.DataFrame(
        {"text": [f"visit {n}" for n in range(90)], "label": ["a;b", "[]", ""] * 30}
    )
    summary = make(fusion="majority", label_separator=";").fit(table).run_.config["data"]["summary"]
    assert summary.startswith("60 posts in 2 classes")
    assert "Skipped 30" in summary


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("a.jpg|b.jpg", ("a.jpg", "b.jpg")),
        ("a.jpg; b.jpg;", ("a.jpg", "b.jpg")),
        ("['a.jpg', 'b.jpg', 'a.jpg']", ("a.jpg", "b.jpg")),
        ('["a.jpg"]', "a.jpg"),
        ("[]", ""),
        ("a (1).jpg", "a (1).jpg"),
        ("here;it|is.jpg", "here;it|is.jpg"),
        ("http://h/a;1|http://h/b;2", ("http://h/a;1", "http://h/b;2")),
        ("data:image/png;base64," + base64.b64encode(b"abc").decode(), b"abc"),
        ("data:,abc|data:,def | a.jpg", (b"abc", b"def", "a.jpg")),
        (
            "http://h/a;1; https://h/b,2, http://h/c",
            ("http://h/a;1", "https://h/b,2", "http://h/c"),
        ),
        ("http://h/w_9,h_9/http://g/a b.jpg", "http://h/w_9,h_9/http://g/a b.jpg"),
        ("a.jpg\r\nhttp://h/b", ("a.jpg", "http://h/b")),
        ("['a.jpg', 'NA', None]", "a.jpg"),
        ({"a.jpg"}, "a.jpg"),
    ],
)
def test_cells_of_photos(cell, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "here;it|is.jpg").touch()
    posts = read_posts(pd.DataFrame({"text": ["a"], "image": [cell]}), Layout(), labelled=False)
    assert posts.rows["image"][0] == expected


def test_too_many_photos_are_refused_with_their_row(classifier):
    for count, message in ((21, "row 1: .* at most 20"), (2, "row 1 has 2 photos.*takes one")):
        photos = "|".join(f"{n}.jpg" for n in range(count))
        with pytest.raises(PoikerasError, match=message):
            classifier.predict(pd.DataFrame({"text": "a", "image": ["", photos]}))


@given(st.lists(st.lists(st.binary(max_size=9), max_size=4), min_size=1), st.binary(max_size=99))
def test_the_graph_takes_packed_photos_apart_and_survives_junk(albums, junk):
    packed = [*map(pack_photos, albums), MAGIC + junk]
    files, mask = (part.numpy() for part in AlbumSplitter()(keras.ops.array(packed, "string")))
    by_post = np.split(files, np.cumsum(mask.sum(axis=1))[:-1])
    for album, found in zip(albums, by_post, strict=False):
        assert list(filter(None, found)) == unpack_photos(pack_photos(album))
        assert set(found) - {b""} == set(album) - {b""}


def test_a_contact_sheet_shows_transparency_on_white():
    clear = [encoded(Image.new("RGBA", (side, side)), "PNG") for side in (8, 9)]
    assert np.asarray(Image.open(io.BytesIO(contact_sheet(pack_photos(clear))))).min() > 250


def test_posts_that_share_any_photo_but_a_logo_stay_together():
    photo, logo = (lambda seed: encoded(picture(seed))), encoded(picture(999))
    albums = [[photo(n), photo(500 + n // 2), logo] for n in range(120)]
    labels = np.arange(120) // 2 % 2
    table = pd.DataFrame({"text": range(120), "one": albums, "two": "", "label": labels})
    layout = Layout(columns={"image": "two", "image_2": "one"})
    sides = split_posts(read_posts(table, layout, labelled=True), 0).posts.rows["split"].to_numpy()
    assert (sides[::2] == sides[1::2]).all()
    assert set(sides) == {"train", "dev", "test"}


def test_links_are_fetched_once_and_dead_ones_are_missing_photos(classifier, frame, table, capsys):
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

        log_message = log_request

    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=table.parent))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    host = f"http://127.0.0.1:{server.server_port}"
    local = frame[frame["image"] != ""][:20].reset_index(drop=True)
    linked = local.assign(image=[path.replace(str(table.parent), host) for path in local["image"]])
    linked.loc[:7, "image"] = [f"{host}/gone-{n}.jpg?key=secret" for n in range(8)]
    local.loc[:7, "image"] = ""
    loud = poikeras.PostClassifier()
    loud.run_ = classifier.run_
    np.testing.assert_allclose(loud.predict_proba(linked), loud.predict_proba(local), atol=1e-5)
    said, calls = capsys.readouterr().err, len(asked)
    assert "8 of 20 link(s) gave no photo" in said
    assert "secret" not in said
    with pytest.raises(PoikerasError, match=r"8 of 10 link\(s\) can't be read"):
        loud.predict(linked[:10])
    reply = loud.run_.backend(text=[b"a"], image=[f"{host}/images/0.jpg".encode()])
    assert (reply["image_status"][0], len(asked)) == (b"unreadable", calls)
    server.shutdown()
