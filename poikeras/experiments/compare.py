"""Fusions by encoders by seeds, summarised as the POI paper's tables are."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from poikeras import progress
from poikeras.analysis import gallery
from poikeras.catalog import FUSIONS, short_name
from poikeras.errors import PoikerasError, require_choice
from poikeras.experiments.folder import Run, describe, find_run, version_1_runs
from poikeras.experiments.store import Experiment
from poikeras.scoring.metrics import p_value
from poikeras.training.presets import Choices
from poikeras.training.source import Source

SCORES = ("macro_f1", "macro_precision", "macro_recall", "accuracy")
VARIED = {"fusion", "text_encoder", "image_encoder", "seed"}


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
    source: Source, systems: dict[str, Choices], *, seeds: int, out: Path
) -> dict[str, list[Run]]:
    """Each system's runs. Those that `out` lacks are trained."""
    experiment = Experiment(out, source, _description(systems))
    runs: dict[str, list[Run]] = {name: [] for name in systems}
    for number, (name, choices) in enumerate(_plan(systems, seeds), 1):
        progress.say(f"Run {number} of {len(systems) * seeds}: {name}, seed {choices.seed}")
        runs[name].append(experiment.metrics(choices, use_test=True))
    return runs


def stored_comparison(
    systems: dict[str, Choices], *, seeds: int, out: Path
) -> dict[str, list[Run]] | None:
    """Each system's runs, if `out` is a version 1 folder that has them all."""
    stored = version_1_runs(out, _description(systems))
    runs: dict[str, list[Run]] = {name: [] for name in systems}
    for name, choices in _plan(systems, seeds):
        run = find_run(stored, choices)
        if run is None:
            return None
        runs[name].append(run)
    return runs


def _description(systems: dict[str, Choices]) -> dict[str, object]:
    return describe("compare", next(iter(systems.values())), varied=VARIED)


def _plan(systems: dict[str, Choices], seeds: int) -> list[tuple[str, Choices]]:
    return [
        (name, replace(choices, seed=choices.seed + offset))
        for name, choices in systems.items()
        for offset in range(seeds)
    ]


def summarise(runs: dict[str, list[Run]], baseline: str) -> pd.DataFrame:
    """A row for each system: means, sample standard deviations, and macro F1's p-value."""
    split, seeds = _scored_split(runs[baseline][0]), len(runs[baseline])
    reference = [run[split]["macro_f1"] for run in runs[baseline]]
    rows = []
    for name, own in runs.items():
        row: dict[str, object] = {"system": name, "split": split, "seeds": seeds}
        scores = {score: [run[split][score] for run in own] for score in SCORES}
        for score, values in scores.items():
            row[score] = np.mean(values)
            row[f"{score}_std"] = np.std(values, ddof=1) if seeds > 1 else np.nan
        p = np.nan if name == baseline else p_value(scores["macro_f1"], reference)
        rows.append(row | {"baseline": baseline, "p_value": p})
    return pd.DataFrame(rows)


def _scored_split(run: Run) -> str:
    return "test" if "test" in run else "dev"


def set_right_candidates(systems: dict[str, Choices]) -> tuple[list[str], list[str]]:
    """The text systems and the fusions. The page needs one of each."""
    texts = [name for name in systems if systems[name].fusion == "text"]
    fused = [name for name in systems if systems[name].fusion not in ("majority", "text", "image")]
    if not (texts and fused):
        raise PoikerasError(
            "--set-right shows what a fusion gains over text alone, so --fusions needs text and "
            "one that reads photos too, such as text,gated_xatt."
        )
    return texts, fused


def set_right_page(source: Source, systems: dict[str, Choices], runs: dict[str, list[Run]]) -> str:
    """For the first seed of the text system and of the fusion that are best on dev."""
    text, fused = (
        max(names, key=lambda name: runs[name][0]["dev"]["macro_f1"])
        for names in set_right_candidates(systems)
    )
    predicted = {name: np.array(runs[name][0]["predicted"]) for name in (text, fused)}
    posts = source.records.splits[_scored_split(runs[text][0])]
    rows = np.array(runs[text][0]["rows"])
    return gallery.set_right(posts, rows, predicted, source.records.classes)
