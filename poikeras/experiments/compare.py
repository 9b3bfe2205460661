"""Fusions by encoders by seeds, summarised as the POI paper's tables are."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from poikeras import progress
from poikeras.analysis import gallery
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
        uses = FUSIONS[fusion]
        images: Sequence[str | None] = [
            name
            for name in image_encoders
            if (uses.lxmert if short_name(name) == "lxmert" else uses.image)
        ]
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
    firsts: dict[str, dict[str, Any]] = {}
    for number, (name, offset) in enumerate(product(systems, range(seeds)), 1):
        choices = replace(systems[name], seed=systems[name].seed + offset)
        progress.say(f"Run {number} of {len(systems) * seeds}: {name}, seed {choices.seed}")
        run = experiment.metrics(choices, use_test=True)
        results[name].append(run[split])
        if not offset and "predicted" in run:  # The first experiment folders didn't keep them.
            firsts[name] = run
    _write_set_right(source, systems, firsts, split, out)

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


def _write_set_right(
    source: Source, systems: dict[str, Choices], runs: dict[str, Any], split: str, out: Path
) -> None:
    """For the first seed of the text system, and of the fusion that is best on dev."""
    ranked = sorted(runs, key=lambda name: -runs[name]["dev"]["macro_f1"])
    texts = [name for name in ranked if systems[name].fusion == "text"]
    fused = [name for name in ranked if systems[name].fusion not in ("majority", "text", "image")]
    if texts and fused:
        predicted = {name: np.array(runs[name]["predicted"]) for name in (texts[0], fused[0])}
        posts, rows = source.records.splits[split], np.array(runs[texts[0]]["rows"])
        page = gallery.set_right(posts, rows, predicted, source.records.classes)
        gallery.write_private(out / gallery.SET_RIGHT, page)
