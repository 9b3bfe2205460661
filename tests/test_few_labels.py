"""No labels, a few labels, and folds, through the public interfaces."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import poikeras
from poikeras import PoikerasError
from poikeras.config.posts import PostConfig
from poikeras.data.demo import PLACE_TYPES
from poikeras.data.folds import choose_folds
from poikeras.deploy.client import Client
from poikeras.deploy.server import start_server
from poikeras.inputs.text import TextInput
from poikeras.posts.source import open_posts
from poikeras.scoring.held_out import how_scored
from tests.tiny_siglip import write_tiny_siglip

pytestmark = pytest.mark.usefixtures("few_labels")

# The tiny encoder knows no meanings, so a class is described by the very words of its posts.
CLASSES = {name: place.topics for name, place in PLACE_TYPES.items()}
TOPICS = pd.Series({topic: name for name in CLASSES for topic in CLASSES[name].split(", ")})


@pytest.fixture(scope="module")
def siglip(tmp_path_factory):
    return write_tiny_siglip(tmp_path_factory.mktemp("siglip"))


@pytest.fixture
def clear():
    """Posts that even the tiny encoder tells apart: each has three of its class's topics."""
    rng = np.random.default_rng(0)
    labels = list(CLASSES) * 20
    texts = [", ".join(rng.choice(CLASSES[name].split(", "), 3, False)) for name in labels]
    return pd.DataFrame({"id": range(len(labels)), "text": texts, "label": labels})


def first_labels(frame, count):
    is_kept = frame.groupby("label").cumcount() < count
    return frame.assign(label=frame["label"].where(is_kept, ""))


def test_descriptions_alone_make_a_whole_run(cli, tiny, siglip, frame, tmp_path):
    run, file = tmp_path / "run", tmp_path / "classes.csv"
    pd.DataFrame(CLASSES.items(), columns=["label", "description"]).to_csv(file, index=False)
    encoders = ["--text-encoder", tiny["text_encoder"], "--image-encoder", siglip]
    code, printed, _ = cli("fit", "--classes", file, "--out", run, *encoders)
    assert code == 0
    assert "has no scores" in printed and "demo" not in printed
    assert "has no scores" in (run / "report.html").read_text()
    assert str(tmp_path) not in (run / "config.json").read_text()

    loaded = poikeras.load(run, verbose=False)
    assert not loaded.metrics_.keys() & {"dev", "test", "cross_validation", "calibration"}
    assert loaded.metrics_["mix"]["fusion"] == 0
    assert (loaded.predict(TOPICS.index.tolist()) == TOPICS).mean() > 0.35  # Chance is an eighth.
    photo = frame["image"].max()
    posts = pd.DataFrame(
        {"text": ["my flight", "my flight", "", ""], "image": ["", photo, photo, ""]}
    )
    scores = loaded.predict_proba(posts)
    assert np.abs(scores[0] - scores[1]).max() > 1e-3  # Photos count too.
    np.testing.assert_allclose(scores[3], 1 / len(CLASSES))
    why = loaded.explain("my flight", photo)
    assert why.text_share is None and why.words[0].attention is None

    server, port, _ = start_server(run / "export", "poi", host="127.0.0.1", port=0)
    try:
        reply = Client(f"127.0.0.1:{port}", "poi")(text=[b"my flight"], image=[b""])
    finally:
        server.stop(0)
    np.testing.assert_allclose(reply["scores"][0], scores[0], atol=1e-4)
    posts.to_csv(tmp_path / "posts.csv")
    for flags in (["--max-error", 0.1], ["--shares", tmp_path / "shares.csv"]):
        code, _, error = cli("predict", run, "--data", tmp_path / "posts.csv", *flags)
        assert code == 1 and "Label some posts" in error


def test_a_given_test_split_measures_a_run_without_training_labels(make, frame):
    is_test = frame.index >= 80
    table = frame.assign(split=np.where(is_test, "test", "train"))
    table.loc[~is_test, "label"] = ""
    classifier = make(classes=CLASSES, fusion="text").fit(table)
    assert classifier.metrics_["test"]["posts"] == 80
    accuracy = classifier.score(frame[is_test], frame["label"][is_test])
    assert classifier.metrics_["test"]["accuracy"] == pytest.approx(accuracy)


def test_few_labels_are_all_trained_on_and_scored_out_of_fold(cli, make, frame, tmp_path):
    table, run = frame.assign(place_id=frame.index // 16 * 8 + frame.index % 8), tmp_path / "run"
    classifier = make().fit(table, out=run)
    metrics, folds = classifier.metrics_, pd.read_csv(run / "out_of_fold.csv")
    assert not metrics.keys() & {"dev", "test"}
    assert set(pd.read_csv(run / "splits.csv")["split"]) == {"train"}
    assert folds["id"].tolist() == table["id"].tolist() and set(folds["fold"]) == {1, 2, 3, 4, 5}
    assert folds.groupby(table["place_id"])["fold"].nunique().max() == 1
    report = metrics["cross_validation"]
    assert report["accuracy"] == pytest.approx((folds["label"] == folds["predicted"]).mean())
    assert 0.4 < report["intervals"]["accuracy"][0] < report["accuracy"]
    assert classifier.model_.head.fusion == "gated_xatt" and "fusion" in metrics["mix"]
    assert "Cross-validation scored" in (run / "report.html").read_text()
    assert classifier.evaluate(table)["train"]["posts"] == len(table)
    np.testing.assert_allclose(
        poikeras.load(run).predict_proba(frame[:9]), classifier.predict_proba(frame[:9]), atol=1e-5
    )


def test_random_labels_score_no_better_than_chance(make, frame):
    labels = np.random.default_rng(0).integers(0, 2, len(frame))
    classifier = make(fusion="text", epochs=12, learning_rate=0.02, folds=3).fit(frame, labels)
    low, high = classifier.metrics_["cross_validation"]["intervals"]["accuracy"]
    assert low < 0.5 and high < 0.7


def test_a_class_may_have_one_example_or_only_its_description(make, clear):
    classifier, truth = make(classes=CLASSES, fusion="text"), clear["label"]
    was_right = classifier.fit(clear.assign(label="")).predict(clear) == truth
    bare, single = was_right.groupby(truth).mean().nlargest(2).index
    table = first_labels(clear, 10)
    table.loc[truth == bare, "label"] = ""
    table.loc[table.index[truth == single][1:], "label"] = ""
    is_right = (
        classifier.fit(table.assign(label=table["label"].str.lower())).predict(clear) == truth
    )
    assert classifier.classes_.tolist() == sorted(CLASSES)
    assert is_right.mean() > was_right.mean()
    for name in (bare, single):
        assert is_right[truth == name].mean() >= 0.8 * was_right[truth == name].mean() > 0.3


def test_labels_given_as_y_come_back_in_their_own_spelling(make, clear):
    labels = clear["label"].str.lower()
    classifier = make(classes=CLASSES, fusion="text", folds=2).fit(clear[["text"]], labels)
    assert classifier.classes_.tolist() == sorted(set(labels))


def test_one_example_a_class_trains_and_states_no_score(make):
    classifier = make(fusion="text").fit(["my flight", "the pizza"], [1, 2])
    assert "cross_validation" not in classifier.metrics_
    assert classifier.predict(["the pizza", "my flight"]).tolist() == [2, 1]


def test_folds_leave_a_given_split_alone_and_encode_once(make, frame, monkeypatch):
    encoded, compute = [], TextInput.compute

    def counting(self, data, rows, engine):
        encoded.extend(rows)
        return compute(self, data, rows, engine)

    monkeypatch.setattr(TextInput, "compute", counting)
    table = frame.assign(text=frame["text"] + " once", split=["train"] * 128 + ["dev", "test"] * 16)
    classifier = make(fusion="text", folds=3).fit(table)
    sizes = [classifier.metrics_[name]["posts"] for name in ("cross_validation", "dev", "test")]
    assert (sizes, classifier.metrics_["folds"]) == ([128, 16, 16], 3)
    assert len(encoded) == table["text"].nunique()


def test_several_labels_are_cross_validated(make, clear):
    sets = [[name, "first"] if name < "G" else [name] for name in clear["label"]]
    classifier = make(fusion="text", classes=CLASSES | {"never": "zebra"}).fit(clear, sets)
    assert classifier.metrics_["cross_validation"]["classes"]["first"]["f1"] > 0.7
    assert classifier.classes_.tolist() == sorted([*CLASSES, "first", "never"])
    assert np.isfinite(classifier.predict_proba(clear[:5])).all()


@pytest.mark.parametrize(
    ("rare", "splits"), [(99, {"train", "test"}), (100, {"train", "dev", "test"})]
)
def test_folds_take_the_place_of_a_dev_split_that_would_lack_a_label(rare, splits):
    labels = [["common", "rare"][: 1 + (n < rare)] for n in range(1000)]
    table = pd.DataFrame({"text": [f"post {n}" for n in range(1000)], "label": labels})
    with open_posts(table, PostConfig.create(), ["text"]) as posts:
        assert set(posts.splits) == splits


def test_a_matrix_of_labels_keeps_its_columns_beside_descriptions(make, clear):
    y = pd.DataFrame({"travel": clear["label"] > "T", "food": clear["label"] == "Food"}).astype(int)
    described = {"Food": CLASSES["Food"], "travel": CLASSES["Travel & Transport"]}
    classifier = make(fusion="text", classes=described, folds=2).fit(clear, y)
    assert classifier.classes_.tolist() == ["travel", "food"]
    assert (classifier.predict(clear) == y.to_numpy()).mean() > 0.9
    with pytest.raises(PoikerasError, match="a column for each described class"):
        classifier.set_params(classes=described | {"shop": "mall"}).fit(clear, y)


def test_the_majority_is_cross_validated_too(make, frame):
    labels = ["a"] * 120 + ["b"] * 40
    report = make(fusion="majority").fit(frame, labels).metrics_["cross_validation"]
    assert report["accuracy"] == 0.75


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "2 or more"),
        ({"folds": 500}, "too few for folds 500"),
        ({"classes": "poi", "preset": "paper"}, "classes needs a frozen text encoder"),
        ({"classes": "absent.csv"}, "no table of classes"),
    ],
)
def test_what_cannot_be_done_is_refused(make, frame, options, message):
    with pytest.raises(PoikerasError, match=re.escape(message)):
        make(fusion="text", **options).fit(frame)


def test_a_table_without_labels_is_told_of_classes(make, frame):
    with pytest.raises(PoikerasError, match="describe the classes"):
        make().fit(frame.assign(label=""))
    with pytest.raises(PoikerasError, match=r"no column 'label'.* use classes"):
        make().fit(frame.drop(columns="label"))


def test_a_file_of_labels_is_warned_only_of_undescribed_classes(make, clear, capsys):
    labels = clear[:9][["id", "label"]].replace({"Food": "Fod"})
    classifier = make(classes=CLASSES, fusion="text", folds=2, verbose=True)
    classifier.fit(clear.drop(columns="label"), labels=labels)
    assert "new classes: 'Fod' (1)." in capsys.readouterr().err
    assert "may run low" in how_scored(classifier.metrics_)


def test_a_described_run_trains_again_from_its_folder(make, frame, tiny, tmp_path, empty_exports):
    make(classes=CLASSES, fusion="text", epochs=None).fit(out=tmp_path / "run")
    stored = json.loads((tmp_path / "run" / "config.json").read_text())
    assert stored["options"]["classes"]["Food"] == [CLASSES["Food"]]
    again = poikeras.load(tmp_path / "run", text_encoder=tiny["text_encoder"], verbose=False)
    assert again.fit(first_labels(frame, 2)).metrics_["cross_validation"]["posts"] == 16
    assert len(again.metrics_["training"]["epochs"]) == 15  # As for any run of so few labels.


def test_a_refit_shares_only_encoders_that_are_as_they_were_loaded(make, frame):
    classifier = make(fusion="concat", folds=2).fit(frame[:48])
    first, scores = classifier.model_, classifier.predict_proba(frame[:9])
    again = classifier.fit(frame[:48]).model_
    assert again.text_encoder.backbone is first.text_encoder.backbone
    assert again.image_encoder.backbone is first.image_encoder.backbone
    np.testing.assert_allclose(classifier.predict_proba(frame[:9]), scores, atol=1e-5)

    weight = again.text_encoder.backbone.weights[0]
    weight.assign(weight + 1)
    assert (
        classifier.fit(frame[:48]).model_.text_encoder.backbone is not again.text_encoder.backbone
    )


def test_review_finds_a_wrong_label_that_the_run_has_learnt_and_fit_mends_it(make, clear):
    table = first_labels(clear, 14)
    wrong = table.index[table["label"] == "Food"][0]
    table.loc[wrong, "label"] = "Travel & Transport"
    classifier = make(fusion="text", classes=CLASSES).fit(table)
    listed = classifier.review(table, count=10)
    suspects = listed[listed["reason"] == "suspect"].set_index("id")
    assert suspects.loc[str(wrong), "predicted"] == "Food"

    listed["label"] = clear["label"].to_numpy()[listed["id"].astype(int)]
    report = classifier.fit(table, labels=listed).metrics_["cross_validation"]
    assert report["posts"] == 8 * 14 + 10
    assert report["classes"]["Food"]["posts"] == 14 + sum(listed["label"] == "Food") - 1


@given(st.integers(0, 999), st.integers(2, 6), st.integers(10, 200))
def test_folds_keep_groups_whole_and_spread_each_class(seed, count, size):
    rng = np.random.default_rng(seed)
    groups = rng.integers(0, size, size)
    labels = groups % 3
    names = [str(group) for group in groups]
    folds = pd.Series(choose_folds(np.eye(3, dtype=bool)[labels], names, count, seed))
    assert folds.groupby(groups).nunique().max() == 1
    reached = folds.groupby(labels).nunique()
    assert reached.equals(pd.Series(groups).groupby(labels).nunique().clip(upper=count))
