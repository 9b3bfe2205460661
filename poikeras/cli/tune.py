from pathlib import Path
from typing import Annotated

from typer import Option

from poikeras.cli.options import TrainingData, split_options, system_options, with_options
from poikeras.data.layout import Layout
from poikeras.quiet import start_tensorflow
from poikeras.training.presets import Choices


@with_options(choices=system_options, layout=split_options)
def tune(
    choices: Choices,
    layout: Layout,
    out: Annotated[Path, Option(help="The folder for the results.")],
    data: TrainingData = None,
    trials: Annotated[int, Option(min=1, help="How many settings to try.")] = 10,
) -> None:
    """Search for a learning rate and a dropout, on dev only. Repeat the command to resume."""
    start_tensorflow()
    from poikeras.data.tables import write_table
    from poikeras.experiments import tune as search
    from poikeras.training.source import open_source

    with open_source(data, layout) as source:
        table = search.tune(source, choices, trials=trials, out=out)
    write_table(table, out / "trials.csv")
    print(table.to_string(index=False))
    best = table.iloc[0]
    print(f"Best on dev: --learning-rate {best['learning_rate']:g} --dropout {best['dropout']:g}")
