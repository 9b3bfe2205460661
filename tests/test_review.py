"""From a run and a table to a file for a person, and back to labels."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from poikeras.config.posts import PostConfig
from poikeras.data.demo import write_demo
from poikeras.data.layout import Layout
from poikeras.data.posts import read_posts
from poikeras.data.review_files import with_own_columns
from poikeras.posts.review import review_posts

FIRST_COLUMNS = ["id", "reason", "label", "predicted", "confidence", "key"]


@pytest.fixture(scope="module")
def unseen(tmp_path_factory):
    """Posts that the run has not met."""
    table = write_demo(tmp_path_factory.mktemp("unseen"), posts_per_type=8, with_splits=False)
    posts = pd.read_csv(table, keep_default_na=False)[["text", "label"]]
    return posts.assign(text=[f"{n} {text}" for n, text in enumerate(posts["text"])])


def cached_files():
    return {path for path in Path(os.environ["POIKERAS_CACHE"]).rglob("*") if path.is_file()}


def test_the_file_lists_new_posts_and_gives_its_labels_back(cli, run, frame, unseen, tmp_path):
    splits = np.where(np.arange(len(unseen)) % 2, "train", "test")
    new = unseen.assign(id=[f"12e{n}" for n in range(len(unseen))], split=splits, Key="=1+1")
    table, out = tmp_path / "posts.csv", tmp_path / "review.csv"
    pd.concat([frame, new]).drop(columns="label").to_csv(table, index=False)
    code, printed, _ = cli("review", run, "--data", table, "--out", out, "--count", 10)
    assert (code, "0 suspect label(s) and 10 post(s)" in printed) == (0, True)
    listed = pd.read_csv(out, dtype=str, keep_default_na=False)
    assert list(listed.columns[:6]) == FIRST_COLUMNS
    assert set(listed["id"]) <= set(new["id"][splits == "train"])
    assert (set(listed["label"]), set(listed["input_Key"])) == ({""}, {"'=1+1"})

    listed.assign(label=listed["predicted"], id="1.2E+11").to_csv(out, sep=";", index=False)
    rows = read_posts(table, Layout(labels=[out]), labelled=True).rows.set_index("id")
    assert rows["label"][listed["id"]].tolist() == listed["predicted"].tolist()
    edited = out.read_bytes()
    code, _, error = cli("review", run, "--data", table, "--out", out)
    assert (code, "may hold somebody's labels" in error, out.read_bytes()) == (1, True, edited)


def test_scores_are_the_runs_own_and_what_it_encoded_is_not_encoded_again(
    classifier, frame, unseen
):
    before, limit = cached_files(), classifier.run_.model.tokenizer.max_tokens
    assert review_posts(classifier.run_, frame.drop(columns="label"), PostConfig.create()).empty
    assert cached_files() == before
    assert classifier.run_.model.tokenizer.max_tokens == limit
    listed = review_posts(classifier.run_, unseen[["text"]], PostConfig.create(), count=5)
    scores = classifier.predict_proba(listed["text"].tolist())
    np.testing.assert_allclose(listed["confidence"], scores.max(axis=1), atol=0.01)


def test_a_wrong_label_is_listed_once(classifier, unseen):
    scores = classifier.predict_proba(unseen)
    labels = classifier.classes_[scores.argmax(axis=1)]
    wrong = scores.max(axis=1).argmax()
    labels[wrong] = classifier.classes_[scores[wrong].argmin()]
    table = unseen.assign(label=labels)
    table.loc[wrong - 1, "label"] = "A new class"
    listed = review_posts(classifier.run_, table, PostConfig.create())
    assert listed[["id", "reason", "label"]].to_numpy().tolist() == [
        [str(wrong + 1), "suspect", labels[wrong]]
    ]
    assert review_posts(classifier.run_, table, PostConfig.create(), labels=listed).empty


def test_several_labels_texts_and_photos_with_metadata(make, frame, unseen):
    def rich(posts):
        lists = [[label, "long"] if len(text) > 50 else [label] for text, label in posts]
        texts = [text for text, _ in posts]
        return pd.DataFrame({"text": texts, "more": "lake", "size": map(len, texts), "tags": lists})

    photos = frame["image"][frame["image"] != ""].tolist()
    table = rich(frame[["text", "label"]].to_numpy()).assign(image=frame["image"])
    table.loc[0, "image"] = "|".join(photos[:2])
    columns = {"text": ["text", "more"], "label": "tags"}
    fitted = make(columns=columns, features=["size"], epochs=1, fusion="concat").fit(table)
    new = rich(unseen.to_numpy()).drop(columns="tags")
    listed = review_posts(fitted.run_, new, PostConfig.create(), count=5)
    assert listed["predicted"].tolist() == [
        "|".join(names) or "[]" for names in fitted.predict(listed)
    ]


def test_the_posts_own_columns_follow_as_text_without_bytes():
    table = pd.DataFrame(
        {"Label": [1, None, 3], "input_label": [*"abc"], "image": [b"1", b"2", None]}, [7, 7, 7]
    )
    listed = pd.DataFrame({"label": ["x", "y"]})
    shown = with_own_columns(listed, [table[:2], table[2:]], np.array([2, 1]))
    assert shown.to_dict("list") == {
        "label": ["x", "y"],
        "input_Label": ["3", ""],
        "input_input_label": ["c", "b"],
    }
