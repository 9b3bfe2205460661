from pathlib import Path
from typing import Annotated

from typer import Option

from poikeras.catalog import FUSIONS
from poikeras.cli.options import TrainingData, split_options, training_options, with_options
from poikeras.data.layout import Layout
from poikeras.quiet import start_tensorflow
from poikeras.training.presets import Choices


@with_options(choices=training_options, layout=split_options)
def compare(
    choices: Choices,
    layout: Layout,
    out: Annotated[Path, Option(help="The folder for the results.")],
    data: TrainingData = None,
    fusions: Annotated[str, Option(help="Fusions, with commas between them, or all.")] = "all",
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
) -> None:
    """Train fusions by encoders by seeds, and tabulate them. Repeat the command to resume."""
    start_tensorflow()
    from poikeras.experiments import compare as comparison
    from poikeras.experiments.results import markdown, write_results
    from poikeras.training.source import open_source

    names = list(FUSIONS) if fusions == "all" else _items(fusions)
    systems = comparison.list_systems(choices, names, _items(text_encoders), _items(image_encoders))
    baseline = comparison.choose_baseline(systems, baseline)
    with open_source(data, layout) as source:
        summary = comparison.compare(source, systems, seeds=seeds, baseline=baseline, out=out)
    write_results(summary, out)
    print(markdown(summary))
    print(f"The table is in {out}, as results.md, .csv, .tex and .png.")


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]
