"""Scoring a run on a table, some of whose posts it may have seen."""

import html
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import poikeras
from poikeras import PoikerasError
from poikeras.catalog import FUSIONS
from poikeras.data.recognition import Identities, recognise, remember
from tests.support import encoded, picture


@pytest.fixture
def sides(run, frame):
    """Each post of `frame`, with the split that the run had it in."""
    return frame.merge(pd.read_csv(run / "splits.csv"), on="id", validate="1:1")


def test_the_run_lists_each_ids_split(run, frame, sides):
    assert len(sides) == len(frame)
    assert set(sides["id"][sides["split"] == "test"]) == set(
        pd.read_csv(run / "predictions.csv")["id"]
    )


def test_evaluate_agrees_with_training(classifier, sides):
    test = sides[sides["split"] == "test"]
    shouted = test.assign(label=test["label"].str.upper())
    assert classifier.evaluate(shouted) == classifier.metrics_["test"]
    with pytest.raises(PoikerasError, match=r"not trained on the label.*'Zoo'"):
        classifier.evaluate(test.assign(label="Zoo"))


def test_the_posts_that_a_run_has_seen_are_set_apart_whatever_their_ids(classifier, sides):
    report = classifier.evaluate(sides.drop(columns=["id", "split"]).sample(frac=1, random_state=0))
    assert report.pop("train")["posts"] == sum(sides["split"] == "train")
    assert report.pop("dev") == classifier.metrics_["dev"]
    assert report == classifier.metrics_["test"]


def test_reposts_of_training_posts_are_recognised_and_new_posts_are_not(classifier, sides):
    train = sides[(sides["split"] == "train") & (sides["image"] != "")]
    long = train[train["text"].str.len() > 45][:5]
    reposts = long.assign(text="RT @ann: " + long["text"].str.upper(), image="")
    recaptioned = train[:4].assign(text="look at this")
    report = classifier.evaluate(pd.concat([reposts, recaptioned]))
    assert (report["posts"], report["train"]["posts"], len(report)) == (0, 9, 2)
    new = classifier.evaluate(train[:3].assign(text=["pizza", "", "a new one"], image=""))
    assert (new["posts"], "train" in new) == (3, False)


def test_photos_are_recognised_in_another_size_and_format(classifier, sides):
    shown = sides[sides["image"] != ""]
    copies = [encoded(Image.open(path).resize((100, 100)), "PNG") for path in shown["image"]]
    report = classifier.evaluate(shown.assign(text="", image=copies))
    counts = shown["split"].value_counts()
    assert (report["train"]["posts"], report["posts"]) == (counts["train"], counts["test"])


def test_a_cut_off_repost_is_recognised_and_a_placeholder_is_not():
    def posts(texts, photos):
        rows = pd.DataFrame({"id": texts, "text": texts, "group": ""})
        rows["label"] = np.arange(len(rows)) % 2
        return Identities.of(
            rows, [photo.hex() for photo in photos], FUSIONS["concat"].columns
        ), photos

    long, placeholder = "a long walk by the lake, " * 5, encoded(picture())
    trained = posts([long, *(f"post {n}" for n in range(30))], [b""] + [placeholder] * 30)
    new = posts([f"RT @ann: {long[:110]}…", "post 3", "post 99"], [b"", placeholder, placeholder])
    assert recognise(*new, remember(*trained, ["train"] * 31)).tolist() == ["train", "train", ""]


def test_the_command_keeps_splits_apart(cli, run, frame, sides, tmp_path):
    def evaluate(table):
        table.to_csv(tmp_path / "all.csv", index=False)
        return json.loads(cli("evaluate", run, "--data", tmp_path / "all.csv", "--json")[1])

    metrics = json.loads((run / "metrics.json").read_text())
    reports = evaluate(frame)
    assert list(reports) == ["train", "dev", "all"]
    assert reports["all"] == metrics["test"]
    reports = evaluate(sides.assign(split=sides["split"].replace("dev", "train")))
    assert list(reports) == ["train", "test"]
    assert reports["test"] == metrics["test"]
    assert evaluate(frame.assign(split="test"))["test"] == metrics["test"]


def test_the_command_prints_intervals_and_classes_and_shows_mistakes_when_asked(
    cli, run, table, sides, classifier, tmp_path
):
    page = tmp_path / "mistakes.html"
    for _ in range(2):  # It replaces its own page.
        code, printed, _ = cli("evaluate", run, "--data", table, "--mistakes", page)
        assert code == 0
    for words in ("train, all posts", "unseen, all posts", "95% interval", "Nightlife Spot"):
        assert words in printed
    held_out = sides[sides["split"] != "train"]
    wrong = held_out[classifier.predict(held_out) != held_out["label"]]
    assert page.read_text().count("Labelled:") == len(wrong) > 0
    assert all(text in html.unescape(page.read_text()) for text in wrong["text"])
    assert page.stat().st_mode & 0o077 == 0
    assert "is not a private page" in cli("evaluate", run, "--data", table, "--mistakes", table)[2]


def test_a_run_without_fingerprints_says_that_it_cannot_tell(cli, run, table, tmp_path):
    old = shutil.copytree(run, tmp_path / "run", ignore=shutil.ignore_patterns("fingerprints*"))
    code, printed, said = cli("evaluate", old, "--data", table, "--json")
    assert (code, list(json.loads(printed))) == (0, ["all"])
    assert "can't tell" in said
    with pytest.warns(UserWarning, match="can't tell"), pytest.raises(PoikerasError):
        poikeras.load(old).evaluate(tmp_path / "gone.csv")
