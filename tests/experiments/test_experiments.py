import json
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_ind

from poikeras import PoikerasError
from poikeras.config.posts import PRESETS, PostConfig
from poikeras.posts import compare
from poikeras.posts.compare import list_systems
from poikeras.training import identity


@pytest.fixture
def options(tiny, table, tmp_path):
    encoders = ["--text-encoder", tiny["text_encoder"], "--image-encoder", tiny["image_encoder"]]
    return ["--data", table, "--preset", "fast", "--epochs", 2, "--out", tmp_path, *encoders]


def stored_runs(folder):
    return [json.loads(path.read_text()) for path in (folder / "runs").glob("*.json")]


def test_fusions_are_crossed_only_with_the_encoders_they_use():
    systems = list_systems(
        PostConfig.create(), ["majority", "text", "image", "gate"], ["bert"], ["vgg16", "dinov2"]
    )
    assert list(systems) == [
        "majority",
        "text",
        "image+vgg16",
        "image+dinov2",
        "gate+vgg16",
        "gate+dinov2",
    ]
    assert systems["gate+dinov2"].text_encoder == "bert"


def assert_nothing_private(folder, frame, tiny):
    content = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    for private in (*tiny.values(), "data:image", *frame["text"][frame["text"].str.len() > 20]):
        assert private.encode() not in content


def test_compare_tabulates_and_resumes(
    cli, options, frame, tiny, tmp_path, tmp_path_factory, monkeypatch
):
    command = ["compare", "--fusions", "gated_xatt,text", "--seeds", 2, *options]
    page = tmp_path_factory.mktemp("pages") / "posts.html"
    page.write_text("my notes")
    assert cli(*command, "--set-right", page)[0] == 1
    page.unlink()
    assert "needs text" in cli(*command, "--fusions", "gate", "--set-right", page)[2]
    assert not any(tmp_path.iterdir())

    code, printed, messages = cli(*command)
    assert code == 0
    assert "Device: " in messages
    assert_nothing_private(tmp_path, frame, tiny)
    f1 = {
        fusion: [
            r["test"]["macro_f1"]
            for r in stored_runs(tmp_path)
            if r["settings"]["fusion"] == fusion
        ]
        for fusion in ("gated_xatt", "text")
    }
    row = pd.read_csv(tmp_path / "results.csv").iloc[0]
    assert row["macro_f1"] == pytest.approx(np.mean(f1["gated_xatt"]))
    assert row["macro_f1_std"] == pytest.approx(np.std(f1["gated_xatt"], ddof=1))
    assert row["p_value"] == pytest.approx(ttest_ind(*f1.values(), equal_var=False).pvalue)
    assert f"| gated_xatt | {100 * row['macro_f1']:.2f} (" in (tmp_path / "results.md").read_text()
    assert rf"gated\_xatt & {100 * row['macro_f1']:.2f}" in (tmp_path / "results.tex").read_text()
    assert (tmp_path / "results.png").read_bytes().startswith(b"\x89PNG")

    monkeypatch.setattr(compare, "train", None)
    assert cli(*command)[:2] == (0, printed)
    assert cli(*command, "--set-right", page)[0] == 0
    assert "With the image, gated_xatt set" in page.read_text()
    code, _, error = cli(*command, "--subset", "with-image")
    assert code == 1
    assert "differs from this one in: subset" in error


def test_tune_searches_on_dev_only_and_resumes(cli, options, frame, tiny, tmp_path, monkeypatch):
    options = [*options, "--fusion", "text"]
    code, printed, _ = cli("tune", "--trials", 3, *options)
    assert code == 0
    assert "Running Trial" not in printed
    trials = pd.read_csv(tmp_path / "trials.csv")
    assert trials["learning_rate"].nunique() == 3
    assert trials["dev_macro_f1"].is_monotonic_decreasing
    assert f"--learning-rate {trials['learning_rate'][0]:g} " in printed
    runs = stored_runs(tmp_path)
    assert {run["settings"]["learning_rate"] for run in runs} == set(trials["learning_rate"])
    assert not any("test" in run for run in runs)
    assert_nothing_private(tmp_path, frame, tiny)
    monkeypatch.setattr(compare, "train", None)
    assert cli("tune", "--trials", 3, *options)[:2] == (0, printed)


def test_a_run_is_reused_only_while_all_that_decides_it_is_unchanged(
    cli, tiny, table, tmp_path, monkeypatch
):
    encoder, out = shutil.copytree(tiny["text_encoder"], tmp_path / "bert"), tmp_path / "out"
    command = ["compare", "--fusions", "text", "--seeds", 1, "--preset", "fast", "--epochs", 1]
    command += ["--data", table, "--text-encoder", encoder, "--out", out]
    assert cli(*command)[0] == 0

    def refuse(*_, **__):
        raise PoikerasError("It would train.")

    def trains():
        return "It would train." in cli(*command)[2]

    monkeypatch.setattr(compare, "train", refuse)
    for change in ({"tuned_layers": 1}, {"probe_rank": 4}):
        with monkeypatch.context() as patch:
            patch.setitem(PRESETS, "fast", change)
            assert trains()
    with monkeypatch.context() as patch:
        patch.setattr(identity, "METHOD_VERSION", identity.METHOD_VERSION + 1)
        assert trains()
    for name in ("model.weights.h5", "assets/tokenizer/vocabulary.txt"):
        content = (encoder / name).read_bytes()
        (encoder / name).write_bytes(content[:-1] + b"!")
        assert trains()
        (encoder / name).write_bytes(content)
    assert not trains()

    (path,) = (out / "runs").glob("*.json")
    stored = json.loads(path.read_text())
    del stored["identity"]["probe_rank"]  # As if the run were from before that field.
    path.write_text(json.dumps(stored))
    assert not trains()
    monkeypatch.setitem(PRESETS, "fast", {"probe_rank": 4})
    assert trains()
