from pathlib import Path
from typing import Annotated, Any

from typer import Option

from poikeras import progress
from poikeras.cli.options import EngineName, RunFolder, with_options
from poikeras.files import as_json_text
from poikeras.runs.folder import FINGERPRINTS
from poikeras.runs.run import Run


@with_options("columns", "label_separator", "encoding", "objects", "languages", "groups")
def evaluate(
    options: dict[str, Any],
    run: RunFolder,
    data: Annotated[Path, Option(help="A table of labelled posts, or a PAN corpus.")],
    split: Annotated[str | None, Option(help="Score only this split.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print every score, as JSON.")] = False,
    mistakes: Annotated[
        Path | None, Option(help="Write a private HTML page that shows the worst mistakes.")
    ] = None,
    engine: EngineName = None,
) -> None:
    """Score a run on labelled posts. Splits, and the posts that it has seen, are scored apart."""
    from poikeras.data.fingerprints import CANNOT_TELL

    stored = Run.read(run, engine=engine)
    if FINGERPRINTS not in stored.files:
        progress.say(CANNOT_TELL)
    reports = stored.task.evaluate(stored, data, stored.task.configure(**options), split, mistakes)
    if as_json:
        print(as_json_text(reports))
    else:
        stored.task.print_evaluation(reports)
