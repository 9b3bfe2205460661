from pathlib import Path
from typing import Annotated, Any

from typer import Option

from poikeras.cli.options import RunFolder, with_options
from poikeras.quiet import start_tensorflow
from poikeras.runs.run import Run


@with_options("columns", "label_separator", "encoding", "objects")
def review(
    options: dict[str, Any],
    run: RunFolder,
    data: Annotated[Path, Option(help="A table of posts, with or without labels.")],
    out: Annotated[Path, Option(help="A new .csv, .tsv or .xlsx file, for you to edit.")],
    labels: Annotated[
        list[Path] | None,
        Option(help="An earlier such file, with your labels. May be repeated.", metavar="FILE"),
    ] = None,
    count: Annotated[int, Option(help="The most posts to list of each kind.", min=1)] = 50,
) -> None:
    """List the labels most likely to be wrong, and the posts most worth labelling."""
    from poikeras.data.label_files import SUSPECT
    from poikeras.data.review_files import require_new_file, write_review

    require_new_file(out)
    stored = Run.read(run)
    config = stored.task.configure(**options)
    start_tensorflow()
    table = stored.task.review(stored, data, config, labels=labels or [], count=count)
    if table.empty:
        print("No label is suspect and no post is left to label, so no file was written.")
        return
    write_review(table, out)
    suspects = (table["reason"] == SUSPECT).sum()
    print(f"Wrote {suspects:,} suspect label(s) and {len(table) - suspects:,} post(s) to label.")
    print(f"Edit the column `label` of {out}, and then add --labels {out} to `fit`.")
