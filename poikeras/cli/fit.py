from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

import poikeras
from poikeras.cli.display import print_scores
from poikeras.cli.options import TrainingData, split_options, system_options, with_options
from poikeras.data.layout import Layout
from poikeras.training.presets import Choices


@with_options(choices=system_options, layout=split_options)
def fit(
    choices: Choices,
    layout: Layout,
    data: TrainingData = None,
    out: Annotated[
        Path | None, Option(help="The run folder. Without it: a new one in runs/.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a run in --out.")] = False,
) -> None:
    """Train a classifier, and write its run folder. Repeat the command to resume a killed run."""
    from poikeras import run_folder

    out = out or run_folder.next_free(Path("runs") / f"poi-{choices.fusion}")
    run_folder.check_destination(out, overwrite=overwrite)
    classifier = poikeras.PostClassifier(
        **asdict(choices),
        columns=layout.columns,
        encoding=layout.encoding,
        split_seed=layout.split_seed,
    )
    metrics = classifier.fit(data, out=out, overwrite=overwrite).metrics_
    print_scores({split: metrics[split] for split in ("dev", "test") if split in metrics})
    if data is None:
        print("These scores are from generated demo data. Bring your own with --data posts.csv.")
    print(f"The run is in {out}. Its report is {out / 'report.html'}.")
