import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from poikeras.cli.backends import open_run
from poikeras.cli.display import print_scores
from poikeras.cli.options import (
    AuthorOptions,
    Languages,
    Run,
    table_options,
    task_module,
    with_options,
)
from poikeras.data.layout import SPLITS, Layout
from poikeras.errors import PoikerasError, require_choice


@with_options(layout=table_options)
def evaluate(
    layout: Layout,
    run: Run,
    data: Annotated[Path, Option(help="A table of labelled posts, or a PAN corpus.")],
    split: Annotated[str | None, Option(help="Score only this split.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print every score, as JSON.")] = False,
    language: Languages = None,
) -> None:
    """Score a run on labelled posts. A table's splits are scored apart, never mixed."""
    from poikeras import run_folder
    from poikeras.data.posts import read_posts

    config = run_folder.read_config(run)
    if other := task_module(config["task"], layout, AuthorOptions(languages=language or ())):
        if split:
            raise PoikerasError("--split is for tables. Give one corpus as --data.")
        other.evaluate(run, data, language or (), as_json)
        return
    layout = replace(layout, trained_on=config["columns"])
    posts = read_posts(data, layout, labelled=True)
    present = set(posts.rows["split"][posts.rows["label"] != ""])
    if split:
        require_choice("split", split, SPLITS)
        present &= {split}
    if not present:
        raise PoikerasError(f"{data} has no labelled {split + ' ' if split else ''}posts.")

    export = open_run(run)
    from poikeras.analysis.evaluation import evaluate_posts

    unsplit = "all" if present == {""} else "other"
    reports = {
        name or unsplit: evaluate_posts(export, posts.select(posts.rows["split"] == name))
        for name in (*SPLITS, "")
        if name in present
    }
    if as_json:
        print(json.dumps(reports, indent=2))
    else:
        print_scores(reports)
