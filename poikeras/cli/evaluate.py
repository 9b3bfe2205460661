from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from poikeras.catalog import FUSIONS, Fusion
from poikeras.cli.backends import open_run
from poikeras.cli.display import print_classes, print_scores
from poikeras.cli.options import (
    Accounts,
    AuthorOptions,
    Languages,
    Run,
    table_options,
    task_module,
    with_options,
)
from poikeras.data.layout import SPLITS, Layout
from poikeras.errors import PoikerasError, require_choice
from poikeras.files import as_json_text

if TYPE_CHECKING:
    from poikeras.data.posts import Posts


@with_options(layout=table_options)
def evaluate(
    layout: Layout,
    run: Run,
    data: Annotated[Path, Option(help="A table of labelled posts, or a PAN corpus.")],
    split: Annotated[str | None, Option(help="Score only this split.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print every score, as JSON.")] = False,
    mistakes: Annotated[
        Path | None, Option(help="Write a private HTML page that shows the worst mistakes.")
    ] = None,
    language: Languages = None,
    groups: Accounts = None,
) -> None:
    """Score a run on labelled posts. Splits, and the posts that it has seen, are scored apart."""
    from poikeras import progress, run_folder
    from poikeras.data.fingerprints import CANNOT_TELL

    config = run_folder.read_config(run)
    if not (run / run_folder.FINGERPRINTS).exists():
        progress.say(CANNOT_TELL)
    authors = AuthorOptions(languages=language or (), groups=groups)
    if other := task_module(config["task"], layout, authors):
        if split or mistakes:
            raise PoikerasError("--split and --mistakes are for tables, not for a corpus.")
        other.evaluate(run, data, language or (), as_json, groups)
        return
    from poikeras.data.recognition import layout_for, read_labelled

    fusion = config["settings"]["fusion"]
    layout = layout_for([fusion], replace(layout, trained_on=config["columns"]))
    if split:
        require_choice("split", split, SPLITS)
    with TemporaryDirectory() as scratch:
        posts = read_labelled(data, layout, Path(scratch))
        if split:
            posts = posts.select(posts.rows["split"] == split)
        if not any(posts.rows["label"]):
            raise PoikerasError(f"{data} has no labelled {split + ' ' if split else ''}posts.")
        reports = _score(run, posts, FUSIONS[fusion], mistakes)
    if as_json:
        print(as_json_text(reports))
    else:
        _print(reports)


def _score(run: Path, posts: "Posts", uses: Fusion, mistakes: Path | None) -> dict[str, Any]:
    from poikeras import progress, run_folder
    from poikeras.analysis import gallery

    if mistakes:
        gallery.check_destination(mistakes)
    fingerprints = run_folder.read_files(run).get(run_folder.FINGERPRINTS)
    export = open_run(run)
    from poikeras.analysis.evaluation import evaluate_posts

    found = evaluate_posts(export, posts, uses, fingerprints)
    if mistakes:
        found.write_mistakes(mistakes)
        progress.say(f"The worst mistakes are in {mistakes}, which shows people's posts.")
    return found.reports_by_split()


def _print(reports: dict[str, dict[str, Any]]) -> None:
    if len(reports) > 1 and "all" in reports:
        reports["unseen"] = reports.pop("all")
    print_scores(reports)
    last = list(reports)[-1]
    if len(reports) > 1:
        print(f"Each class, for {last}:")
    print_classes(reports[last])
    if "train" in reports:
        print("Scores on train don't tell how the run does on new posts.")
