"""Random search over learning rate and dropout. It never scores the test split."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import keras_tuner
import pandas as pd

from poikeras import progress
from poikeras.errors import PoikerasError
from poikeras.experiments.store import Experiment, common
from poikeras.training.loop import Diverged
from poikeras.training.presets import Choices
from poikeras.training.source import Source

RATE_RANGE = 5  # Times above and below the preset's rate.
MAX_DROPOUT = 0.5


def tune(source: Source, choices: Choices, *, trials: int, out: Path) -> pd.DataFrame:
    """A row for each trial, best first. The first trial is the settings as they were given."""
    if choices.fusion == "majority":
        raise PoikerasError("The majority baseline has nothing to tune.")
    experiment = Experiment(out, source, {"kind": "tune"} | common(choices, varied=set()))
    rows = []
    for number, (rate, dropout) in enumerate(_candidates(choices, trials), 1):
        progress.say(f"Trial {number} of {trials}: learning rate {rate:g}, dropout {dropout:g}")
        trial = replace(choices, learning_rate=rate, dropout=dropout)
        try:
            f1 = experiment.metrics(trial, use_test=False)["dev"]["macro_f1"]
        except Diverged:
            progress.say("Its loss diverged.")
            f1 = float("nan")
        rows.append(
            {"trial": number, "learning_rate": rate, "dropout": dropout, "dev_macro_f1": f1}
        )
    table = pd.DataFrame(rows).sort_values("dev_macro_f1", ascending=False, kind="stable")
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
