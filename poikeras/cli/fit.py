from pathlib import Path
from typing import Annotated, Any

from typer import Option

from poikeras.catalog import find_task
from poikeras.cli.options import DECLARED, TaskName, TrainingData, with_options
from poikeras.quiet import start_tensorflow
from poikeras.runs.folder import REPORT, check_destination, next_free


@with_options(*DECLARED)
def fit(
    options: dict[str, Any],
    task: TaskName = "poi",
    data: TrainingData = None,
    out: Annotated[
        Path | None, Option(help="The run folder. Without it: a new one in runs/.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a run in --out.")] = False,
) -> None:
    """Train a classifier, and write its run folder. Repeat the command to resume a killed run."""
    config = find_task(task).configure(**options)
    out = out or next_free(Path("runs") / f"{task}-{config.fusion}")
    check_destination(out, overwrite=overwrite)
    start_tensorflow()
    from poikeras.runs.writing import train_run

    run = train_run(find_task(task), config, data, out, overwrite=overwrite)
    run.task.print_training(run.metrics)
    if run.config["data"]["demo"]:
        print("These scores are from generated demo data. Bring your own with --data.")
    print(f"The run is in {out}. Its report is {out / REPORT}.")
