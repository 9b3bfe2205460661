from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

from typer import Option

import poikeras
from poikeras.cli.display import print_scores
from poikeras.cli.options import (
    AuthorOptions,
    Fusion,
    TaskName,
    TrainingData,
    author_options,
    encoder_options,
    split_options,
    task_module,
    with_options,
)
from poikeras.cli.tasks import TASKS
from poikeras.data.layout import Layout
from poikeras.training.presets import Choices


@with_options(choices=encoder_options, layout=split_options, authors=author_options)
def fit(
    choices: Choices,
    layout: Layout,
    authors: AuthorOptions,
    task: TaskName = "poi",
    fusion: Fusion = None,
    data: TrainingData = None,
    out: Annotated[
        Path | None, Option(help="The run folder. Without it: a new one in runs/.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a run in --out.")] = False,
) -> None:
    """Train a classifier, and write its run folder. Repeat the command to resume a killed run."""
    from poikeras import run_folder

    other = task_module(task, layout, authors)
    choices = replace(choices, fusion=fusion or TASKS[task].fusion)
    out = out or run_folder.next_free(Path("runs") / f"{task}-{choices.fusion}")
    run_folder.check_destination(out, overwrite=overwrite)
    if other:
        other.fit(choices, authors, data, out, overwrite)
    else:
        classifier = poikeras.PostClassifier(
            **asdict(choices),
            columns=layout.columns,
            encoding=layout.encoding,
            split_seed=layout.split_seed,
            objects=layout.objects,
        )
        metrics = classifier.fit(data, out=out, overwrite=overwrite).metrics_
        print_scores({split: metrics[split] for split in ("dev", "test") if split in metrics})
    if data is None:
        print("These scores are from generated demo data. Bring your own with --data.")
    print(f"The run is in {out}. Its report is {out / 'report.html'}.")
