"""Random search over learning rate and dropout. It never scores the test split."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import loguniform
from sklearn.model_selection import ParameterSampler

from poikeras import progress
from poikeras.catalog import FUSIONS
from poikeras.config.posts import PostConfig
from poikeras.data.writers import write_table
from poikeras.errors import PoikerasError
from poikeras.experiments.folder import STORED_NOTICE, describe, older_runs
from poikeras.experiments.store import Experiment
from poikeras.posts.compare import stored_or_trained
from poikeras.posts.source import open_posts
from poikeras.training.loop import Diverged

RATE_RANGE = 5  # Times above and below the preset's rate.
DROPOUTS = np.linspace(0, 0.5, 11).round(2).tolist()
TRIALS = "trials.csv"


def tune(config: PostConfig, data: Any, out: Path, trials: int) -> str:
    """Writes a row for each trial, best first. The first trial is the settings as given."""
    if not FUSIONS[config.fusion].inputs:
        raise PoikerasError("The majority baseline has nothing to tune.")
    description = describe("tune", config, varied=set())
    if older_runs(out, description) and (out / TRIALS).exists():
        stored = pd.read_csv(out / TRIALS)
        if len(stored) >= trials:
            return f"{_summary(stored[stored['trial'] <= trials])}\n{STORED_NOTICE}"
    rows = []
    with open_posts(data, config, [config.fusion], needs_dev=True) as posts:
        experiment = Experiment(out, description, posts.digest())
        for number, (rate, dropout) in enumerate(_candidates(config, trials), 1):
            progress.say(f"Trial {number} of {trials}: learning rate {rate:g}, dropout {dropout:g}")
            trial = config.change(learning_rate=rate, dropout=dropout)
            try:
                score = stored_or_trained(experiment, trial, posts, use_test=False)["dev"][
                    "macro_f1"
                ]
            except Diverged:
                progress.say("Its loss diverged.")
                score = math.nan
            rows.append((number, rate, dropout, score))
    table = pd.DataFrame(rows, columns=["trial", "learning_rate", "dropout", "dev_macro_f1"])
    if table["dev_macro_f1"].isna().all():
        raise PoikerasError("Every trial's loss diverged. Start from a lower --learning-rate.")
    table = table.sort_values("dev_macro_f1", ascending=False, kind="stable")
    write_table(table, out / TRIALS)
    return _summary(table)


def _summary(table: pd.DataFrame) -> str:
    best = table.iloc[0]
    flags = f"--learning-rate {best['learning_rate']:g} --dropout {best['dropout']:g}"
    return f"{table.to_string(index=False)}\nBest on dev: {flags}"


def _candidates(config: PostConfig, trials: int) -> list[tuple[float, float]]:
    """They are seeded, so a repeated or longer search meets its finished trials again."""
    rates = loguniform(config.learning_rate / RATE_RANGE, config.learning_rate * RATE_RANGE)
    space = {"rate": rates, "dropout": DROPOUTS}
    drawn = ParameterSampler(space, trials - 1, random_state=config.seed)
    others = [(float(f"{one['rate']:.3g}"), one["dropout"]) for one in drawn]
    return [(config.learning_rate, config.dropout), *others]
