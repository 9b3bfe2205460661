from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from poikeras.catalog import FUSIONS
from poikeras.cli.options import (
    AuthorOptions,
    TaskName,
    TrainingData,
    author_options,
    split_options,
    task_module,
    training_options,
    with_options,
)
from poikeras.data.layout import Layout
from poikeras.errors import PoikerasError
from poikeras.quiet import start_tensorflow
from poikeras.training.presets import Choices


@with_options(choices=training_options, layout=split_options, authors=author_options)
def compare(
    choices: Choices,
    layout: Layout,
    authors: AuthorOptions,
    out: Annotated[Path, Option(help="The folder for the results.")],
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
    # All means those that can run: LXMERT needs one detector's features, so it has to be named.
    every = [name for name, row in FUSIONS.items() if not row.objects] + ["guided"] * bool(
        layout.objects
    )
    names = every if fusions == "all" else _items(fusions)
    other = task_module(task, layout, authors)
    start_tensorflow()
    from poikeras.training.devices import announcing_devices

    if other:
        if baseline or set_right or len(_items(text_encoders)) > 1:
            raise PoikerasError(
                f"The task {task} takes one text encoder, and no --baseline or --set-right."
            )
        choices = replace(choices, text_encoder=text_encoders.strip() or None)
        names = [name for name in names if fusions != "all" or FUSIONS[name].layer]
        encoders = _items(image_encoders)
        with announcing_devices():
            other.compare(
                choices, authors, data, out, fusions=names, encoders=encoders, seeds=seeds
            )
        return
    from poikeras.analysis import gallery
    from poikeras.data.recognition import layout_for
    from poikeras.experiments import compare as comparison
    from poikeras.experiments.folder import STORED_NOTICE
    from poikeras.experiments.results import markdown, write_results
    from poikeras.training.source import open_source

    names = names if fusions else every
    systems = comparison.list_systems(choices, names, _items(text_encoders), _items(image_encoders))
    baseline = comparison.choose_baseline(systems, baseline)
    if set_right:
        comparison.set_right_candidates(systems)
        gallery.check_destination(set_right)
    elif stored := comparison.stored_comparison(systems, seeds=seeds, out=out):
        print(markdown(comparison.summarise(stored, baseline)))
        print(STORED_NOTICE)
        return
    layout = layout_for(names, layout, choices.subset)
    with announcing_devices(), open_source(data, layout) as source:
        runs = comparison.compare(source, systems, seeds=seeds, out=out)
        summary = comparison.summarise(runs, baseline)
        write_results(summary, out)
        print(markdown(summary))
        print(f"The table is in {out}, as results.md, .csv, .tex and .png.")
        if set_right:
            gallery.write_private(set_right, comparison.set_right_page(source, systems, runs))
            print(f"The posts that their photos set right are in {set_right}.")


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]
