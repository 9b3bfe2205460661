from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from poikeras import PoikerasError
from poikeras.analysis.acceptance import Acceptance, accepted_predictions
from poikeras.analysis.shares import class_shares, held_out_confusion
from poikeras.data import tables
from poikeras.files import stamp, write_json
from poikeras.runs.run import Run
from poikeras.scoring.calibration import reliability
from poikeras.scoring.metrics import score_report

CONFIG = {"task": "poi", "classes": ["a", "b"], "settings": {}, "data": {}, "columns": {}}
COLUMNS = ["id", "predicted", "p_a", "p_b", "confidence", "accepted"]


class Stated:
    """Reads the score of `a` from the text. It is sure of a blank post, and can be killed."""

    classes, inputs, outputs = ("a", "b"), ("text", "image"), ("scores", "image_status")
    identity, killed_by = "stated", None

    def __call__(self, text, image):
        if self.killed_by in text:
            raise KeyboardInterrupt
        score = np.array([float(one or 0.999) for one in text], np.float32)
        return {"scores": np.stack([score, 1 - score], 1), "label": np.full(len(text), b"a")}


def held_out(sure=100, sure_errors=0):
    """The truth and the scores of some sure answers, and of 100 that are tosses of a coin."""
    truth = np.concatenate([np.arange(sure) < sure_errors, np.arange(100) % 2]).astype(int)
    score = np.repeat([0.95, 0.55], [sure, 100])
    return truth, np.stack([score, 1 - score], 1)


def report(groups=None, **options):
    truth, scores = held_out(**options)
    return score_report(truth, scores, "ab", has_image=np.ones(len(truth), bool), groups=groups)


def acceptance(metrics, max_error=0.1):
    return Acceptance(Run(CONFIG, metrics, {}), max_error)


@pytest.fixture
def command(cli, tmp_path, monkeypatch):
    """Runs `predict` with a run of `Stated`. The table's third post is empty."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tables, "CHUNK_ROWS", 2)
    monkeypatch.setattr(Run, "backend", Stated())
    posts = {"id": list("wxyz"), "text": ["0.97", "0.6", "", "0.96"], "confidence": list("hlhl")}
    pd.DataFrame(posts).to_csv("in.csv", index=False)
    write_json(Path("run/config.json"), stamp("run", 1) | CONFIG)
    write_json(Path("run/metrics.json"), {"training": {}, "cross_validation": report()})
    return lambda *options: cli("predict", "run", *options)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("out.csv", pd.read_csv),
        ("out.json", pd.read_json),
        ("out.parquet", pd.read_parquet),
        ("out.xlsx", pd.read_excel),
    ],
)
def test_a_table_is_marked(command, name, read):
    for _ in ("new", "over the earlier file"):
        options = ["--data", "in.csv", "--keep", "confidence", "--out", name]
        code, shown, said = command(*options, "--max-error", 0.1)
        assert code == 0
    table = read(name)
    assert list(table) == [*COLUMNS, "input_confidence"]
    assert table["accepted"].tolist() == [True, False, False, True]
    assert table["confidence"].tolist() == pytest.approx([0.97, 0.6, 0.999, 0.96])
    assert "at least 0.95" in said and "Accepted 2 of 4 (50%)" in said and "are empty" in said
    assert "Corrected" in shown  # Scores from folds serve the shares too.


def test_a_job_may_resume_with_another_rate(command, monkeypatch):
    options = ["--data", "in.csv", "--out", "out.csv", "--max-error"]
    with monkeypatch.context() as patch:
        patch.setattr(Stated, "killed_by", b"0.96")
        assert command(*options, 0.1)[0] != 0
    assert "Resuming after 2" in command(*options, 0.4)[2]
    assert pd.read_csv("out.csv")["accepted"].tolist() == [True, True, False, True]


def test_one_post(command):
    assert "Accepted: yes" in command("--text", "0.97", "--max-error", 0.1)[1]
    assert "Accepted: no" in command("--text", "0.6", "--max-error", 0.1)[1]


def test_a_rate_that_cannot_be_shown_still_gives_predictions(command):
    code, shown, said = command("--data", "in.csv", "--max-error", 0.01)
    assert (code, shown.count(",False"), shown.count(",True")) == (0, 4, 0)
    assert "Nothing is accepted" in said and "The lowest rate that they can show" in said


def test_refusals(command, cli):
    for rate in (0, 1, -0.1, "nan"):
        assert "above 0 and below 1" in command("--text", "0.9", "--max-error", rate)[2]
    assert "For 10%, give 0.1." in command("--text", "0.9", "--max-error", 10)[2]
    remote = ["--server", "unix:no-server", "--text", "0.9"]
    assert "needs a run folder" in cli("predict", *remote, "--max-error", 0.1)[2]
    write_json(Path("run/metrics.json"), {"training": {}})
    for option in (["--max-error", 0.1], ["--shares", "shares.csv"]):
        assert "this run has none" in command("--data", "in.csv", "--out", "out.csv", *option)[2]
    assert not Path("out.csv").exists()
    assert command("--data", "in.csv", "--out", "out.csv")[0] == 0


def test_a_post_that_lost_its_photo_is_not_accepted(command):
    table = pd.DataFrame({"p_a": 0.97, "p_b": 0.03, "image_problem": ["", "no such file"]})
    assert acceptance({"test": report()}).mark(table)["accepted"].tolist() == [True, False]


def test_the_most_trustworthy_report_is_used():
    metrics = dict.fromkeys(("dev", "cross_validation", "test"), report())
    assert held_out_confusion(metrics).sum() == 400
    for name in ("test", "cross_validation"):
        assert acceptance(metrics).split == name
        del metrics[name]
    assert "Dev also chose the model" in acceptance(metrics).describe_threshold()


def test_advice():
    assert "About 130 more" in acceptance({"test": report(sure_errors=6)}).describe_threshold()
    assert "unlikely to help" in acceptance({"test": report(sure_errors=20)}).describe_threshold()


def test_an_older_run_uses_its_bins_unless_it_has_groups():
    def older(found):
        del found["errors_by_confidence"]
        return {"test": found, "calibration": {"after": reliability(*held_out())}}

    assert acceptance(older(report())).threshold == 0.9
    with pytest.raises(PoikerasError, match="come in groups"):
        acceptance(older(report(groups=np.arange(200) // 10)))
    with pytest.raises(PoikerasError, match="whole answers"):
        acceptance(older(report() | {"micro_f1": 1}))


def test_shares_name_a_class_with_no_held_out_post(capsys):
    class_shares({("", "a"): 5}, np.array([[9.0, 1], [0, 0]]), ["a", "b"])
    assert "No held-out post has 'b'" in capsys.readouterr().err


def test_a_trained_run_from_python(classifier, frame):
    posts = frame.iloc[::10].copy()
    posts.loc[0, ["text", "image"]] = ""
    table = accepted_predictions(classifier.run_, classifier._queries(posts), 0.9)
    scores = [f"p_{name}" for name in classifier.classes_]
    assert list(table) == ["id", "predicted", *scores, "confidence", "accepted"]
    assert table["confidence"].equals(table[scores].max(axis=1))
    assert table["accepted"].any() and not table["accepted"][0]
