"""Fusions by encoders by seeds, summarised as the POI paper's tables are."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from poikeras import progress
from poikeras.analysis import gallery
from poikeras.catalog import FUSIONS, short_name
from poikeras.config.posts import PostConfig, used_encoders
from poikeras.data.labelling import label_texts
from poikeras.errors import PoikerasError, require_choice
from poikeras.experiments import folder, results
from poikeras.experiments.folder import Result
from poikeras.experiments.store import Experiment
from poikeras.posts.choices import suited_to_posts
from poikeras.posts.post_set import PostSet
from poikeras.posts.source import open_posts
from poikeras.posts.training import train
from poikeras.runs.task import Comparison
from poikeras.training.devices import visible_devices
from poikeras.training.workspace import Workspace

VARIED = {"fusion", "text_encoder", "image_encoder", "seed"}

Systems = dict[str, PostConfig]


def compare(config: PostConfig, data: Any, out: Path, comparison: Comparison) -> str:
    """Trains the runs that `out` lacks, and writes the table."""
    fusions = comparison.fusions
    if list(fusions) in ([], ["all"]):
        fusions = _runnable_fusions(config)
    systems = list_systems(config, fusions, comparison.text_encoders, comparison.image_encoders)
    # The first text-only system, as in the paper, unless another is named.
    baseline = comparison.baseline or min(systems, key=lambda name: systems[name].fusion != "text")
    require_choice("baseline", baseline, systems)
    seeds = range(config.seed, config.seed + comparison.seeds)
    plan = {name: [one.change(seed=seed) for seed in seeds] for name, one in systems.items()}
    description = folder.describe("compare", config, varied=VARIED)
    if comparison.set_right:
        _set_right_candidates(systems)
        gallery.check_destination(comparison.set_right)
    elif older := folder.older_runs(out, description):
        found: Any = {k: [folder.find_older_run(older, one) for one in v] for k, v in plan.items()}
        if all(map(all, found.values())):
            table = results.markdown(results.summarise(found, baseline))
            return f"{table}\n{folder.STORED_NOTICE}"
    with open_posts(data, config, fusions, needs_dev=True) as posts:
        experiment = Experiment(out, description, posts.digest())
        runs: dict[str, list[Result]] = {name: [] for name in systems}
        for number, (name, seed) in enumerate(product(systems, seeds), 1):
            progress.say(f"Run {number} of {len(systems) * len(seeds)}: {name}, seed {seed}")
            runs[name].append(stored_or_trained(experiment, systems[name].change(seed=seed), posts))
        summary = results.summarise(runs, baseline)
        results.write_results(summary, out)
        lines = [results.markdown(summary)]
        lines.append(f"The table is in {out}, as results.md, .csv, .tex and .png.")
        if comparison.set_right:
            gallery.write_private(comparison.set_right, _set_right_page(posts, systems, runs))
            lines.append(f"The posts that their photos set right are in {comparison.set_right}.")
    return "\n".join(lines)


def stored_or_trained(
    experiment: Experiment, config: PostConfig, posts: PostSet, *, use_test: bool = True
) -> Result:
    """A run's `metrics.json`, with its `settings` and answers. The model is not kept."""
    config = suited_to_posts(config, posts)

    def result(workspace: Workspace) -> Result:
        deadline = config.deadline()
        trained = train(config, posts, workspace=workspace, deadline=deadline, use_test=use_test)
        # A post's place in its split stays the same when unlabelled rows are added.
        split = posts.splits["test" if "test" in trained.metrics else "dev"]
        return trained.metrics | {
            "settings": config.without_paths(trained.config.settings()),
            "rows": np.searchsorted(split, trained.rows).tolist(),
            "predicted": [answer.decode() for answer in trained.answers()],
        }

    precision = visible_devices().policy if config.tune_text or config.tune_image else None
    content = posts.digest(FUSIONS[config.fusion].columns)
    return experiment.result(config, result, precision=precision, content=content)


def _runnable_fusions(config: PostConfig) -> list[str]:
    """A fusion with an encoder of its own needs one detector's features, and has to be named."""
    columns = {"text", "image", "objects"} if config.objects else {"text", "image"}
    return [
        name
        for name, entry in FUSIONS.items()
        if columns.issuperset(entry.columns) and not entry.own_encoder
    ]


def list_systems(
    base: PostConfig,
    fusions: Sequence[str],
    text_encoders: Sequence[str],
    image_encoders: Sequence[str],
) -> Systems:
    """A fusion is crossed only with encoders that it uses. Its name has those that vary."""
    systems: Systems = {}
    brought = {entry.own_encoder for entry in FUSIONS.values()}
    for fusion in fusions:
        require_choice("fusion", fusion, FUSIONS)
        used, own = used_encoders(fusion), FUSIONS[fusion].own_encoder
        texts = text_encoders if "text_encoder" in used else []
        images = image_encoders if "image_encoder" in used else []
        images = [name for name in images if (short_name(name) in brought) == bool(own)]
        for text, image in product(texts or [""], images or [""]):
            varied = [one for one, among in ((text, texts), (image, images)) if len(among) > 1]
            name = "+".join([fusion, *map(short_name, varied)])
            encoders = {"text_encoder": text or None, "image_encoder": image or None}
            system = base.change(fusion=fusion, **encoders)
            if systems.setdefault(name, system) != system:
                raise PoikerasError(f"Two systems would be called {name}. Rename one's folder.")
    return systems


def _set_right_candidates(systems: Systems) -> tuple[list[str], list[str]]:
    """The text systems and the fusions. The page needs one of each."""
    reads = {name: FUSIONS[system.fusion].columns for name, system in systems.items()}
    texts = [name for name in systems if reads[name] == ["text"]]
    fused = [name for name in systems if len(reads[name]) > 1]
    if not (texts and fused):
        raise PoikerasError(
            "--set-right shows what a fusion gains over text alone, so --fusions needs text and "
            "one that reads photos too, such as text,gated_xatt."
        )
    return texts, fused


def _set_right_page(posts: PostSet, systems: Systems, runs: dict[str, list[Result]]) -> str:
    """For the first seed of the text system and of the fusion that are best on dev."""
    text, fused = (
        max(names, key=lambda name: runs[name][0]["dev"]["macro_f1"])
        for names in _set_right_candidates(systems)
    )
    predicted = {name: np.array(runs[name][0]["predicted"], object) for name in (text, fused)}
    split = posts.splits.get("test", posts.splits["dev"])
    rows = split[runs[text][0]["rows"]]
    return gallery.set_right(posts, rows, label_texts(posts.labels[rows], posts.classes), predicted)
