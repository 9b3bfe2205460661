"""The archive is what `COMMANDS` wrote in version 1, with and without a split column."""

import json

import pandas as pd
import pytest

from poikeras.posts import compare
from tests.stored.test_formats import unpack

COMMANDS = {
    "compare": "compare --fusions majority,text --seeds 2",
    "tune": "tune --fusion text --trials 2",
}
MORE = {"compare": ["--seeds", 3], "tune": ["--trials", 3]}


@pytest.fixture
def stored(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(unpack("experiments-1", tmp_path))
    (tmp_path / "tiny-bert").symlink_to(tiny["text_encoder"])
    return tmp_path


def command(verb, data):
    options = f"--data {data}.csv --preset fast --epochs 2 --text-encoder tiny-bert"
    return f"{COMMANDS[verb]} {options} --out {verb}-{data}".split()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("data", ["posts", "posts-split"])
@pytest.mark.parametrize("verb", COMMANDS)
def test_the_same_command_shows_the_stored_results(cli, stored, verb, data):
    folder = stored / f"{verb}-{data}"
    before = contents(folder)
    code, printed, _ = cli(*command(verb, data))
    assert code == 0
    assert "STORED results, from an earlier version" in printed
    if verb == "compare":
        assert (folder / "results.md").read_text() in printed
    else:
        assert pd.read_csv(folder / "trials.csv").to_string(index=False) in printed
    assert "differs from this one in: epochs" in cli(*command(verb, data), "--epochs", 3)[2]
    assert contents(folder) == before


@pytest.mark.parametrize("verb", COMMANDS)
def test_more_runs_under_another_split_are_refused(cli, stored, verb):
    before = contents(stored / f"{verb}-posts")
    code, printed, error = cli(*command(verb, "posts"), *MORE[verb], "--split-seed", 1)
    assert (code, printed) == (1, "")
    assert "another split" in error
    assert contents(stored / f"{verb}-posts") == before


def test_more_runs_under_the_same_split_reuse_no_old_score(cli, stored, monkeypatch):
    folder, seeds, train = stored / "compare-posts-split", [], compare.train
    (folder / "private-set-right.html").write_text("a post")

    def noted(choices, *arguments, **options):
        seeds.append(choices.seed)
        return train(choices, *arguments, **options)

    monkeypatch.setattr(compare, "train", noted)
    more = ["--fusions", "majority", "--seeds", 3]
    code, printed, _ = cli(*command("compare", "posts-split"), *more)
    assert (code, seeds) == (0, [0, 1, 2])
    assert "STORED" not in printed
    assert json.loads((folder / "experiment.json").read_text())["format_version"] == 3
    assert not (folder / "private-set-right.html").exists()
