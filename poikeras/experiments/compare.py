"""Fusions by encoders by seeds, summarised as the POI paper's tables are."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from poikeras import progress
from poikeras.catalog import FUSIONS, short_name
from poikeras.errors import PoikerasError, require_choice
from poikeras.experiments.store import Experiment, common
from poikeras.metrics import p_value
from poikeras.training.presets import Choices
from poikeras.training.source import Source

SCORES = ("macro_f1", "macro_precision", "macro_recall", "accuracy")


def list_systems(
    base: Choices,
    fusions: Sequence[str],
    text_encoders: Sequence[str],
    image_encoders: Sequence[str],
) -> dict[str, Choices]:
    """A fusion is crossed only with encoders that it uses. Its name has those that vary."""
    systems: dict[str, Choices] = {}
    for fusion in fusions:
        require_choice("fusion", fusion, FUSIONS)
        texts: Sequence[str | None] = text_encoders if FUSIONS[fusion].text else []
        images: Sequence[str | None] = image_encoders if FUSIONS[fusion].image else []
        for text, image in product(texts or [None], images or [None]):
            varied = [e for e, among in ((text, texts), (image, images)) if e and len(among) > 1]
            name = "+".join([fusion, *map(short_name, varied)])
            system = replace(base, fusion=fusion, text_encoder=text, image_encoder=image)
            if systems.setdefault(name, system) != system:
                raise PoikerasError(f"Two systems would be called {name}. Rename one's folder.")
    if not systems:
        raise PoikerasError("Name at least one fusion.")
    return systems


def choose_baseline(systems: dict[str, Choices], name: str | None) -> str:
    """The first text-only system, as in the paper, unless another is named."""
    if name is not None:
        require_choice("baseline", name, systems)
        return name
    return min(systems, key=lambda system: systems[system].fusion != "text")


def compare(
    source: Source, systems: dict[str, Choices], *, seeds: int, baseline: str, out: Path
) -> pd.DataFrame:
    """A row for each system: means, sample standard deviations, and macro F1's p-value."""
    varied = {"fusion", "text_encoder", "image_encoder", "seed"}
    experiment = Experiment(
        out, source, {"kind": "compare"} | common(systems[baseline], varied=varied)
    )
    split = "test" if "test" in source.records.splits else "dev"
    results: dict[str, list[dict[str, float]]] = {name: [] for name in systems}
    for number, (name, offset) in enumerate(product(systems, range(seeds)), 1):
        choices = replace(systems[name], seed=systems[name].seed + offset)
        progress.say(f"Run {number} of {len(systems) * seeds}: {name}, seed {choices.seed}")
        results[name].append(experiment.metrics(choices, use_test=True)[split])

    rows = []
    reference = [run["macro_f1"] for run in results[baseline]]
    for name, runs in results.items():
        row: dict[str, object] = {"system": name, "split": split, "seeds": seeds}
        for score in SCORES:
            values = [run[score] for run in runs]
            row[score] = np.mean(values)
            row[f"{score}_std"] = np.std(values, ddof=1) if seeds > 1 else np.nan
        p = np.nan if name == baseline else p_value([run["macro_f1"] for run in runs], reference)
        rows.append(row | {"baseline": baseline, "p_value": p})
    return pd.DataFrame(rows)
