"""Against a stand-in for X, which replaces the transport of `requests`, so no socket is opened."""

import io
import json
import logging
import time
from decimal import Decimal
from urllib.parse import parse_qs, urlparse

import numpy as np
import pandas as pd
import pytest
import requests
from hypothesis import given
from hypothesis import strategies as st

from poikeras import PoikerasError
from poikeras.data import downloader
from poikeras.data.hydration import downloads, x_api
from poikeras.data.hydration.ids import read_ids, sample
from poikeras.data.layout import Layout
from poikeras.data.posts import read_posts
from tests.support import encoded, exif, picture

TOKEN = "secret-token"
IDS = [str(1290000000000000001 + 7 * number) for number in range(230)]
PHOTO = encoded(picture())
PROBLEMS = "https://api.twitter.com/2/problems/"


class FakeX:
    """`script` holds what the next lookups get in place of an answer. `None` is an answer."""

    def __init__(self):
        self.script, self.answered, self.waits, self.fetched = [], [], [], []
        self.photos, self.query = {}, {}

    def send(self, request, timeout=None, **_):
        assert timeout
        url = urlparse(request.url)
        if url.hostname == "api.twitter.com":
            assert request.headers["Authorization"] == f"Bearer {TOKEN}"
            self.query = parse_qs(url.query)
            step = self.script.pop(0) if self.script else None
            step = step or (200, self.page(self.query["ids"][0].split(",")))
        else:
            assert "Authorization" not in request.headers
            self.fetched.append(request.url)
            step = self.photos.get(url.path, (200, PHOTO))
        if isinstance(step, BaseException):
            raise step
        response = requests.Response()
        response.status_code, body, *headers = step
        response.headers.update(*headers)
        response.raw = io.BytesIO(body if isinstance(body, bytes) else json.dumps(body).encode())
        response.request, response.url = request, request.url
        return response

    def page(self, ids):
        assert len(ids) <= 100
        self.answered += ids
        lost = {IDS[0]: "resource-not-found", IDS[1]: "not-authorized-for-resource"}
        data = {
            key: {"id": key, "text": f"@a post {key} &amp; more"} for key in ids if key not in lost
        }
        media = []
        for key in set(IDS[2:7]) & set(data):
            media.append(
                {
                    "media_key": f"v{key}",
                    "type": "video",
                    "preview_image_url": f"https://pbs.twimg.com/v{key}",
                }
            )
            if key != IDS[2]:
                media.append(
                    {
                        "media_key": f"p{key}",
                        "type": "photo",
                        "url": f"https://pbs.twimg.com/p{key}",
                    }
                )
            data[key]["attachments"] = {"media_keys": [f"v{key}", f"p{key}"]}
            data[key]["note_tweet"] = {"text": "long &lt;3"}
        errors = [{"resource_id": key, "type": PROBLEMS + lost[key]} for key in ids if key in lost]
        return {"data": list(data.values()), "includes": {"media": media}, "errors": errors}


@pytest.fixture
def x(monkeypatch):
    fake = FakeX()
    monkeypatch.setattr(
        requests.adapters.HTTPAdapter, "send", lambda _, *a, **k: fake.send(*a, **k)
    )
    monkeypatch.setattr(x_api, "_sleep", fake.waits.append)
    monkeypatch.setattr(downloader, "BACKOFF_SECONDS", 0)
    monkeypatch.setenv("X_BEARER_TOKEN", TOKEN)
    return fake


@pytest.fixture
def hydrate(cli, x, tmp_path):
    def hydrate(*options, ids=IDS):
        frame = pd.DataFrame({"tweet_id": ids, "split": "train", "category_name": "Food"})
        frame.to_csv(tmp_path / "ids.csv", index=False)
        return cli("hydrate", tmp_path / "ids.csv", "--out", tmp_path / "out", *options)

    return hydrate


def posts(tmp_path):
    return read_posts(tmp_path / "out" / "posts.csv", Layout(), labelled=True).rows.set_index("id")


def reasons(tmp_path):
    return pd.read_csv(tmp_path / "out" / "lost.csv", dtype=str).set_index("id")["reason"].to_dict()


def test_ids_become_a_table_and_the_token_goes_nowhere(hydrate, x, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    code, out, error = hydrate("--yes")
    rows = posts(tmp_path)
    assert (code, list(rows.index)) == (0, IDS[2:])
    assert rows["text"][IDS[9]] == f"@a post {IDS[9]} & more"
    assert rows["text"][IDS[2]] == "long <3"
    assert (tmp_path / rows["image"][IDS[3]]).read_bytes() == PHOTO
    assert sorted(url[22] for url in x.fetched) == [*"ppppv"]
    assert reasons(tmp_path) == {IDS[0]: "deleted", IDS[1]: "protected or suspended"}
    assert all(
        part in out for part in ("230 post(s)", "$1.15", "at most about $3.45", "99%", "8,269")
    )
    files = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert "Making API request" in caplog.text
    assert TOKEN.encode() not in b"".join([*files, (out + error + caplog.text).encode()])


@pytest.mark.parametrize(("typed", "calls"), [("", 0), ("n\n", 0), ("y\n", 230)])
def test_it_asks_before_it_spends(hydrate, x, monkeypatch, typed, calls):
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    assert hydrate()[0] == (not calls)
    assert len(x.answered) == calls


def test_it_never_pays_twice(hydrate, x, tmp_path):
    assert hydrate("--yes", "--limit", 20)[0] == 0
    x.script = [None, KeyboardInterrupt()]
    assert hydrate("--yes")[0] != 0
    with (tmp_path / "out" / "replies.jsonl").open("a") as file:
        file.write('{"data": [{"id"')
    assert "110 post(s)" in hydrate("--yes")[1]
    assert hydrate()[0] == 0
    assert sorted(x.answered) == IDS
    assert len(x.fetched) == 5


def test_it_waits_out_limits_and_retries_failures(hydrate, x):
    reset = {"x-rate-limit-reset": str(int(time.time()) + 600)}
    x.script = [(429, {}, reset), (429, {}), (503, b"down"), requests.Timeout(), (200, b"<html>")]
    assert hydrate("--yes")[0] == 0
    assert x.waits == [pytest.approx(600, abs=30), 180, 8, 16, 32]


@pytest.mark.parametrize(
    ("failure", "tries", "message"),
    [
        ((401, {"detail": f"bad {TOKEN}"}), 1, "refused the token"),
        ((403, {"title": "Forbidden"}), 1, "refused the token"),
        ((403, {"title": "SpendCapReached"}), 1, "spend cap"),
        ((402, {}), 1, "no credit"),
        ((429, {"type": PROBLEMS + "usage-capped"}), 1, "monthly cap"),
        ((429, {}, {"x-rate-limit-reset": "9999999999"}), 1, "did not lift"),
        ((429, {}), 6, "did not lift"),
        ((500, {}), 6, "The X API failed"),
    ],
)
def test_it_stops_cleanly(hydrate, x, failure, tries, message):
    x.script = [None, *[failure] * 9]
    code, _, error = hydrate("--yes")
    assert (code, 9 - len(x.script)) == (1, tries)
    assert message in error
    assert "the other 130 posts" in error
    assert TOKEN not in error


def test_a_bad_photo_loses_only_itself_and_is_tried_again(hydrate, x, tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "MAX_BYTES", 10**6)
    failures = [(404, b""), (200, b"<html>"), (200, bytes(2 * 10**6)), requests.Timeout()]
    x.photos = {f"/p{key}": failure for key, failure in zip(IDS[3:], failures, strict=False)}
    hydrate("--yes")
    causes = [reasons(tmp_path)[key][7:15] for key in IDS[3:7]]
    assert causes == ["HTTP 404", "not an i", "larger t", "no answe"]
    x.photos = {}
    with monkeypatch.context() as patch:
        patch.setattr(downloader, "MAX_SECONDS", -1)
        assert "Lost 4: photo: slower" in hydrate()[1]
    hydrate()
    assert (posts(tmp_path)["image"] != "").sum() == 5


def album(tweet_id, names):
    """A page of one tweet, with a video and then a photo for each name."""
    media = [{"media_key": "v", "type": "video", "preview_image_url": "https://pbs.twimg.com/v"}]
    media += [
        {"media_key": name, "type": "photo", "url": f"https://pbs.twimg.com/{name}"}
        for name in names
    ]
    tweet = {"id": tweet_id, "text": "album", "attachments": {"media_keys": ["v", *names]}}
    return {"data": [tweet], "includes": {"media": media}}


def image_cells(tmp_path):
    return pd.read_csv(tmp_path / "out" / "posts.csv")["image"].tolist()


def test_every_photo_is_kept_and_each_loss_is_listed(hydrate, x, tmp_path):
    x.script = [(200, album(IDS[0], "abcd"))]
    x.photos = {
        "/b": (404, b""),
        "/c": (200, encoded(picture(), exif=exif(ImageDescription="at home"))),
        "/d": (302, b"", {"Location": "https://pbs.twimg.com/elsewhere"}),
    }
    assert hydrate("--yes", ids=IDS[:1])[0] == 0
    assert image_cells(tmp_path) == [f"images/{IDS[0]}.jpg|images/{IDS[0]}-3.jpg"]
    assert (tmp_path / "out" / "images" / f"{IDS[0]}-3.jpg").read_bytes() == PHOTO
    lost = pd.read_csv(tmp_path / "out" / "lost.csv")
    assert lost["reason"].tolist() == ["photo: HTTP 404", "photo: HTTP 302"]
    assert sorted(url[22:] for url in x.fetched) == [*"abcd"]


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_folder_gains_only_the_photos_that_it_lacks(hydrate, x, tmp_path, version):
    out = tmp_path / "out"
    (out / "images").mkdir(parents=True)
    (out / "images" / f"{IDS[0]}.jpg").write_bytes(PHOTO)
    marker = {"format": "poikeras-hydration", "format_version": version}
    (out / "hydration.json").write_text(json.dumps(marker))
    (out / "replies.jsonl").write_text(json.dumps(album(IDS[0], "ab")) + "\n")
    assert hydrate(ids=IDS[:1])[0] == 0
    assert (x.answered, x.fetched) == ([], ["https://pbs.twimg.com/b"])
    assert image_cells(tmp_path) == [f"images/{IDS[0]}.jpg|images/{IDS[0]}-2.jpg"]


def test_the_fullest_copy_of_a_tweet_is_used_and_a_shared_photo_comes_once(hydrate, x, tmp_path):
    pages = [album(IDS[0], "a"), album(IDS[0], "ab"), album(IDS[0], "a"), album(IDS[1], "b")]
    (tmp_path / "dump.jsonl").write_text("\n".join(map(json.dumps, pages)))
    assert hydrate("--tweets", tmp_path / "dump.jsonl", ids=IDS[:2])[0] == 0
    assert [cell.count(".jpg") for cell in image_cells(tmp_path)] == [2, 1]
    assert len(x.fetched) == 2


@pytest.mark.parametrize(
    "ids", [[IDS[0], "1.29E+18"], [IDS[0][:15] + "0000"], [f"{IDS[0]}.0"], [*IDS[:2], ""]]
)
def test_mangled_ids_are_refused_before_any_call(hydrate, x, ids):
    code, _, error = hydrate("--yes", ids=ids)
    assert (code, x.answered) == (1, [])
    assert f"ids.csv, row {len(ids) + 1}" in error


def realistic_ids(count, seed, start=1277023595456543744):
    """As X makes them: a time and a machine, and then a sequence number that is mostly small."""
    rng = np.random.default_rng(seed)
    moments = (start >> 12) + rng.integers(0, 10**12, count)
    return ((moments << 12) + rng.geometric(0.5, count) - 1).tolist()


ROUNDINGS = {
    "pandas": lambda value: int(float(value)),
    "javascript": lambda value: int(Decimal(repr(float(value)))),
    "15 digits": lambda value: int(Decimal(f"{value:.14e}")),
    "16 digits": lambda value: int(Decimal(f"{value:.15e}")),
}


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("start", [5 * 10**17, 13 * 10**17])
def test_rounded_ids_are_refused_before_any_call(hydrate, x, rounding, start):
    code, _, error = hydrate(
        "--yes", ids=list(map(ROUNDINGS[rounding], realistic_ids(20, 0, start)))
    )
    assert (code, x.answered) == (1, [])
    assert "has lost its last digits" in error


def test_real_ids_are_not_taken_for_rounded_ones(tmp_path):
    path = tmp_path / "ids.csv"
    for seed, count in enumerate([20, 100, 300, 1000] * 3):
        ids = realistic_ids(count, seed, start=(3 + seed) * 10**17)
        path.write_text("".join(f"{value},\n" for value in ["tweet_id", *ids, ""]))
        assert read_ids(path, Layout())["id"].tolist() == list(map(str, ids))
    ids[::20] = map(ROUNDINGS["15 digits"], ids[::20])
    path.write_text("\n".join(map(str, ["tweet_id", *ids])))
    with pytest.raises(PoikerasError, match=r"row 2: .* has lost its last digits"):
        read_ids(path, Layout())


@pytest.mark.parametrize("word", ["tweet", "post"])
def test_a_retweet_comes_whole_and_with_its_photo(hydrate, x, tmp_path, word):
    reference = {"type": "retweeted", "id": "5"}
    original = {
        "id": "5",
        "text": "cut",
        f"note_{word}": {"text": "whole"},
        "attachments": {"media_keys": ["m"]},
    }
    photo = {"media_key": "m", "type": "photo", "url": "https://pbs.twimg.com/m"}
    page = {
        "data": [{"id": IDS[0], "text": "RT @a: wh…", f"referenced_{word}s": [reference]}],
        "includes": {f"{word}s": [original], "media": [photo]},
        "errors": [
            {"resource_id": IDS[1], "resource_type": word, "type": PROBLEMS + "resource-not-found"}
        ],
    }
    x.script = [(200, page)]
    assert hydrate("--yes", ids=IDS[:2])[0] == 0
    asked = set(x.query["expansions"][0].split(","))
    assert asked >= {"referenced_tweets.id", "referenced_tweets.id.attachments.media_keys"}
    assert posts(tmp_path)["text"].tolist() == ["RT @a: whole"]
    assert (tmp_path / posts(tmp_path)["image"][IDS[0]]).read_bytes() == PHOTO
    assert reasons(tmp_path) == {IDS[1]: "deleted"}


def test_tweets_that_are_held_need_no_api(hydrate, x, tmp_path):
    photo = {"type": "photo", "url": "https://t.co/a", "media_url": "http://pbs.twimg.com/old"}
    original = {
        "id": 5,
        "text": "cut",
        "extended_tweet": {"full_text": "whole", "entities": {"media": [photo]}},
    }
    elsewhere = {"media": [{"type": "photo", "url": "https://pbs.twimg.com@example.com/a"}]}
    lines = [
        x.page([IDS[0], IDS[9]]),
        {"id": IDS[10], "text": "flat", "attachments": elsewhere},
        {"id": int(IDS[11]), "text": "RT @a: wh…", "retweeted_status": original},
        {"data": {"id": IDS[12], "text": "stream"}},
        {"delete": {}},
        {"meta": {"result_count": 0}},
    ]
    (tmp_path / "dump.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert hydrate("--tweets", tmp_path / "dump.jsonl")[0] == 0
    assert posts(tmp_path)["text"].tolist()[1:] == ["flat", "RT @a: whole", "stream"]
    assert (len(x.answered), x.fetched) == (2, ["https://pbs.twimg.com/old"])
    assert [reasons(tmp_path)[key] for key in IDS[:2]] == ["deleted", "not in the files"]
    (tmp_path / "dump.jsonl").write_text('{"name": "a user"}')
    assert "dump.jsonl, row 1: neither" in hydrate("--tweets", tmp_path / "dump.jsonl")[2]


@given(st.lists(st.sampled_from("abc"), min_size=1, max_size=99), st.integers(1, 99))
def test_samples_are_stratified_and_nested(labels, size):
    rows = pd.DataFrame({"id": IDS[: len(labels)], "label": labels, "split": ""})
    taken = sample(rows, size)
    assert len(taken) == min(size, len(rows))
    assert set(taken["id"]) <= set(sample(rows, size + 1)["id"])
    for label in set(labels):
        assert (
            abs((taken["label"] == label).sum() - labels.count(label) * len(taken) / len(rows))
            < 1.5
        )
