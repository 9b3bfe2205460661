import io
import os
import signal
import subprocess
import sys
from importlib.metadata import version

import pandas as pd
import pytest

from tests.support import python


@pytest.fixture
def encoders(tiny):
    return ["--text-encoder", tiny["text_encoder"], "--image-encoder", tiny["image_encoder"]]


def test_help_loads_nothing_heavy():
    result = python("-X", "importtime", "-m", "poikeras.fit", "--help")
    assert "--fusion" in result.stdout
    loaded = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"tensorflow", "keras", "pandas", "numpy"}


def test_the_version(cli):
    assert cli("--version")[:2] == (0, f"poikeras {version('poikeras')}\n")


def test_fit_without_data_is_a_quiet_demo_that_keeps_earlier_runs(encoders, run, tmp_path):
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs" / "poi-gated_xatt").symlink_to(run)
    environment = {k: v for k, v in os.environ.items() if not k.startswith("TF_")}
    arguments = ["--task", "poi", "--fusion", "gated_xatt", "--epochs", 1, *encoders]
    result = python("-m", "poikeras.fit", *arguments, cwd=tmp_path, env=environment)
    assert result.returncode == 0, result.stderr
    assert result.stderr.startswith("No --data was given")
    for noise in ("WARNING", "Warning", "oneDNN", "cuda", ".cc:"):
        assert noise not in result.stderr + result.stdout
    assert "test, without an image" in result.stdout
    assert (tmp_path / "runs" / "poi-gated_xatt-2" / "model.keras").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--fusion", "magic"], "Unknown fusion 'magic'. Choose from: majority"),
        (["--text-encoder", "brt"], "Unknown text encoder 'brt'"),
        (["--image-encoder", "no_such_preset"], "Unknown image encoder"),
        (["--preset", "turbo"], "Unknown preset"),
        (["--label-column", "kind"], "no column 'kind'"),
        (["--group", "label"], "too small to split"),
        (["--epochs", "0"], "must be positive"),
    ],
)
def test_mistakes_get_one_message_and_leave_nothing(cli, table, tmp_path, arguments, message):
    code, out, error = cli("fit", "--data", table, "--out", tmp_path / "run", *arguments)
    assert (code, out, error.count("\n")) == (1, "", 1)
    assert message in error
    assert not (tmp_path / "run").exists()


@pytest.mark.usefixtures("few_labels")
def test_a_killed_run_resumes_when_its_command_is_repeated(cli, encoders, table, tmp_path):
    out = tmp_path / "run"
    arguments = [
        "fit",
        "--data",
        table,
        "--fusion",
        "text",
        "--folds",
        2,
        "--engine",
        "tensorflow",
        "--epochs",
        25,
        "--out",
        out,
        *encoders,
    ]
    command = [sys.executable, "-m", "poikeras", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("Epoch 2/") for line in process.stderr)
        process.send_signal(signal.SIGSTOP)
        assert "Another run is writing" in cli(*arguments)[2]
        process.kill()
    assert "is not finished" in cli("predict", out, "--text", "hi")[2]
    code, _, messages = cli(*arguments)
    assert code == 0
    assert "Resuming after" in messages
    assert "Epoch 1/" not in messages


def test_a_failed_download_comes_before_the_records(table, tmp_path):
    offline = os.environ | {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    result = python("-m", "poikeras.fit", "--data", table, cwd=tmp_path, env=offline)
    assert result.returncode == 1
    assert "Error: Could not load the text encoder 'e5'" in result.stderr
    assert "Traceback" not in result.stderr
    assert "posts in 8 classes" not in result.stderr


def test_predict_one_post_and_a_table(cli, run, frame, tmp_path):
    post = frame[frame["image"] != ""].iloc[0]
    frame.drop(columns="label").to_csv(tmp_path / "new.csv", index=False)
    table = pd.read_csv(io.StringIO(cli("predict", run, "--data", tmp_path / "new.csv")[1]))
    assert table["id"].equals(frame["id"])
    assert len(table.columns) == 10
    row = table.iloc[post["id"]]
    lines = cli("predict", run, "--text", post["text"], "--image", post["image"])[1].splitlines()
    assert lines[0] == f"Predicted: {row['predicted']}"
    assert float(lines[1].split()[0]) == pytest.approx(row[f"p_{row['predicted']}"], abs=1e-3)


def test_predict_marks_a_photo_that_it_left_out(cli, run, frame, tmp_path):
    frame.loc[5, "image"] = "gone.jpg"
    frame.to_csv(tmp_path / "new.csv", index=False)
    _, out, error = cli("predict", run, "--data", tmp_path / "new.csv")
    assert pd.read_csv(io.StringIO(out))["image_problem"].dropna().to_dict() == {5: "no such file"}
    assert "new.csv, row 7" in error


def test_predict_never_overwrites_its_input(cli, run, table):
    before = table.read_bytes()
    assert cli("predict", run, "--data", table, "--out", table)[0] == 1
    assert table.read_bytes() == before
