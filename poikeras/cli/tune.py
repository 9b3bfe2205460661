from typing import Annotated, Any

from typer import Option

from poikeras.catalog import find_task
from poikeras.cli.options import SHARED, ResultFolder, TaskName, TrainingData, with_options
from poikeras.config.posts import PostConfig
from poikeras.quiet import start_tensorflow


@with_options(*(name for name in SHARED if name in PostConfig.options()))
def tune(
    options: dict[str, Any],
    out: ResultFolder,
    task: TaskName = "poi",
    data: TrainingData = None,
    trials: Annotated[int, Option(min=1, help="How many settings to try.")] = 10,
) -> None:
    """Search for a learning rate and a dropout, on dev only. Repeat the command to resume."""
    config = find_task(task).configure(**options)
    start_tensorflow()
    from poikeras.training.devices import announcing_devices

    with announcing_devices():
        print(find_task(task).tune(config, data, out, trials))
