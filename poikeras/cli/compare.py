from pathlib import Path
from typing import Annotated, Any

from typer import Option

from poikeras.catalog import find_task
from poikeras.cli.options import SHARED, ResultFolder, TaskName, TrainingData, with_options
from poikeras.quiet import start_tensorflow
from poikeras.runs.task import Comparison

VARIED = ("fusion", "text_encoder", "image_encoder")


@with_options(*(name for name in SHARED if name not in VARIED))
def compare(
    options: dict[str, Any],
    out: ResultFolder,
    task: TaskName = "poi",
    data: TrainingData = None,
    fusions: Annotated[
        str, Option(help="With commas between them. Without it: all, or for pan the paper's.")
    ] = "",
    text_encoders: Annotated[
        str, Option("--text-encoders", "--text-encoder", help="Likewise, if not the preset's.")
    ] = "",
    image_encoders: Annotated[
        str, Option("--image-encoders", "--image-encoder", help="Likewise, if not the preset's.")
    ] = "",
    seeds: Annotated[int, Option(min=1, help="Runs of each system, from --seed upwards.")] = 3,
    baseline: Annotated[
        str | None, Option(help="The system to test against. Without it: text, or the first.")
    ] = None,
    set_right: Annotated[
        Path | None,
        Option(help="Write a page of the posts that their photos set right.", metavar="FILE.html"),
    ] = None,
) -> None:
    """Train fusions by encoders by seeds, and tabulate them. Repeat the command to resume."""
    config = find_task(task).configure(**options)
    lists = _items(fusions), _items(text_encoders), _items(image_encoders)
    comparison = Comparison(*lists, seeds, baseline, set_right)
    start_tensorflow()
    from poikeras.training.devices import announcing_devices

    with announcing_devices():
        print(find_task(task).compare(config, data, out, comparison))


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]
