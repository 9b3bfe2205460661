from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from poikeras.cli.options import (
    Fusion,
    TaskName,
    TrainingData,
    encoder_options,
    split_options,
    with_options,
)
from poikeras.cli.tasks import TASKS, other_task
from poikeras.data.layout import Layout
from poikeras.errors import PoikerasError
from poikeras.quiet import start_tensorflow
from poikeras.training.presets import Choices


@with_options(choices=encoder_options, layout=split_options)
def tune(
    choices: Choices,
    layout: Layout,
    out: Annotated[Path, Option(help="The folder for the results.")],
    task: TaskName = "poi",
    fusion: Fusion = None,
    data: TrainingData = None,
    trials: Annotated[int, Option(min=1, help="How many settings to try.")] = 10,
) -> None:
    """Search for a learning rate and a dropout, on dev only. Repeat the command to resume."""
    if other_task(task):
        raise PoikerasError(f"`tune` is for posts. `fit --task {task}` makes its own choices.")
    choices = replace(choices, fusion=fusion or TASKS[task].fusion)
    start_tensorflow()
    from poikeras.data.recognition import layout_for
    from poikeras.data.writers import write_table
    from poikeras.experiments import tune as search
    from poikeras.experiments.folder import STORED_NOTICE
    from poikeras.training.devices import announcing_devices
    from poikeras.training.source import open_source

    layout = layout_for([choices.fusion], layout, choices.subset)
    table = stored = search.stored_search(choices, trials=trials, out=out)
    if table is None:
        with announcing_devices(), open_source(data, layout) as source:
            table = search.tune(source, choices, trials=trials, out=out)
        write_table(table, out / search.TRIALS)
    print(table.to_string(index=False))
    best = table.iloc[0]
    print(f"Best on dev: --learning-rate {best['learning_rate']:g} --dropout {best['dropout']:g}")
    if stored is not None:
        print(STORED_NOTICE)
