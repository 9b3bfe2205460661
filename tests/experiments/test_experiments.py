import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_ind

from poikeras.experiments import store
from poikeras.experiments.compare import list_systems
from poikeras.training.presets import Choices


@pytest.fixture
def options(tiny, table, tmp_path):
    encoders = ["--text-encoder", tiny["text_encoder"], "--image-encoder", tiny["image_encoder"]]
    return ["--data", table, "--preset", "fast", "--epochs", 2, "--out", tmp_path, *encoders]


def stored_runs(folder):
    return [json.loads(path.read_text()) for path in (folder / "runs").glob("*.json")]


def test_fusions_are_crossed_only_with_the_encoders_they_use():
    systems = list_systems(
        Choices(), ["majority", "text", "image", "gate"], ["bert"], ["vgg16", "dinov2"]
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


def test_compare_tabulates_and_resumes(cli, options, tmp_path, monkeypatch):
    command = ["compare", "--fusions", "gated_xatt,text", "--seeds", 2, *options]
    code, printed, _ = cli(*command)
    assert code == 0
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

    monkeypatch.setattr(store, "train", None)
    assert cli(*command)[:2] == (0, printed)
    code, _, error = cli(*command, "--subset", "with-image")
    assert code == 1
    assert "differs from this one in: subset" in error


def test_tune_searches_on_dev_only_and_resumes(cli, options, tmp_path, monkeypatch):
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
    monkeypatch.setattr(store, "train", None)
    assert cli("tune", "--trials", 3, *options)[:2] == (0, printed)
