"""Random search over learning rate and dropout. It never scores the test split."""

import math
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import keras_tuner
import pandas as pd

from poikeras import progress
from poikeras.errors import PoikerasError
from poikeras.experiments.folder import describe, find_run, version_1_runs
from poikeras.experiments.store import Experiment
from poikeras.training.loop import Diverged
from poikeras.training.presets import Choices
from poikeras.training.source import Source

RATE_RANGE = 5  # Times above and below the preset's rate.
MAX_DROPOUT = 0.5
TRIALS = "trials.csv"


def tune(source: Source, choices: Choices, *, trials: int, out: Path) -> pd.DataFrame:
    """A row for each trial, best first. The first trial is the settings as they were given."""
    if choices.fusion == "majority":
        raise PoikerasError("The majority baseline has nothing to tune.")
    experiment = Experiment(out, source, describe("tune", choices, varied=set()))
    candidates, scores = list(_candidates(choices, trials)), []
    for number, (rate, dropout) in enumerate(candidates, 1):
        progress.say(f"Trial {number} of {trials}: learning rate {rate:g}, dropout {dropout:g}")
        trial = replace(choices, learning_rate=rate, dropout=dropout)
        try:
            scores.append(experiment.metrics(trial, use_test=False)["dev"]["macro_f1"])
        except Diverged:
            progress.say("Its loss diverged.")
            scores.append(math.nan)
    return _ranked(candidates, scores)


def stored_search(choices: Choices, *, trials: int, out: Path) -> pd.DataFrame | None:
    """As `tune`, if `out` is a version 1 folder that has all the trials."""
    stored = version_1_runs(out, describe("tune", choices, varied=set()))
    if not stored:
        return None
    # A trial that diverged has a row in the table, but no run.
    listed = pd.read_csv(out / TRIALS)["trial"].max() if (out / TRIALS).exists() else 0
    candidates, scores = list(_candidates(choices, trials)), []
    for number, (rate, dropout) in enumerate(candidates, 1):
        run = find_run(stored, replace(choices, learning_rate=rate, dropout=dropout))
        if run is None and number > listed:
            return None
        scores.append(run["dev"]["macro_f1"] if run else math.nan)
    return _ranked(candidates, scores)


def _ranked(candidates: list[tuple[float, float]], scores: list[float]) -> pd.DataFrame:
    table = pd.DataFrame(candidates, columns=["learning_rate", "dropout"])
    table.insert(0, "trial", table.index + 1)
    table["dev_macro_f1"] = scores
    table = table.sort_values("dev_macro_f1", ascending=False, kind="stable")
    if table["dev_macro_f1"].isna().all():
        raise PoikerasError("Every trial's loss diverged. Start from a lower --learning-rate.")
    return table


def _candidates(choices: Choices, trials: int) -> Iterator[tuple[float, float]]:
    """The oracle is seeded, so a repeated search meets its finished trials again, in order."""
    start = choices.settings()
    yield start.learning_rate, start.dropout
    space = keras_tuner.HyperParameters()
    low, high = start.learning_rate / RATE_RANGE, start.learning_rate * RATE_RANGE
    space.Float("rate", low, high, sampling="log")
    space.Float("dropout", 0, MAX_DROPOUT, step=0.05)
    with tempfile.TemporaryDirectory() as folder:
        # Only the oracle is used. A tuner would catch each run's errors and carry on.
        oracle = keras_tuner.oracles.RandomSearchOracle(
            max_trials=trials, seed=choices.seed + 1, hyperparameters=space
        )
        keras_tuner.Tuner(oracle, lambda _: None, directory=folder)  # Gives it its folder.
        oracle.verbose = 0
        for worker in range(trials - 1):
            values = oracle.create_trial(f"worker{worker}").hyperparameters
            yield float(f"{values['rate']:.3g}"), round(values["dropout"], 2)
