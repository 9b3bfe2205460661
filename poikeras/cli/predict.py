from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from poikeras.cli.backends import connect, open_run, server_options
from poikeras.cli.display import print_shares
from poikeras.cli.options import (
    AuthorOptions,
    Languages,
    once,
    table_options,
    task_module,
    with_options,
)
from poikeras.cli.tasks import TASKS
from poikeras.data.layout import Layout
from poikeras.errors import PoikerasError

SHOWN_SHARES = 30

Counts = Counter[tuple[str, str]]


@with_options(layout=table_options, server=server_options)
def predict(
    layout: Layout,
    server: dict[str, Any],
    run: Annotated[Path | None, Argument(help="A run folder.", show_default=False)] = None,
    data: Annotated[Path | None, Option(help="A table of posts, or a PAN corpus.")] = None,
    text: Annotated[str | None, Option(help="One post's text, in place of --data.")] = None,
    image: Annotated[Path | None, Option(help="That post's photo.")] = None,
    out: Annotated[
        Path | None,
        Option(help="A .csv, .tsv, .xlsx, .parquet, .json or .jsonl file. Without it: the screen."),
    ] = None,
    keep: Annotated[
        list[str] | None,
        Option(help="Columns to copy to the output, with commas between.", metavar="NAMES"),
    ] = None,
    shares: Annotated[
        Path | None, Option(help="A file for each class's corrected share of the data.")
    ] = None,
    by: Annotated[
        list[str] | None,
        Option(help="Give the shares for each value of this column.", metavar="NAME"),
    ] = None,
    language: Languages = None,
) -> None:
    """Classify one post, or a table of them. Repeat the command to resume a killed job."""
    kept = [name.strip() for name in (once("--keep", keep) or "").split(",") if name.strip()]
    group = once("--by", by)
    if (run is None) == (server["address"] is None):
        raise PoikerasError("Give either a run folder or --server HOST:PORT.")
    if (data is None) == (text is None and image is None):
        raise PoikerasError("Give either --data TABLE, or --text and --image for one post.")
    from poikeras import run_folder
    from poikeras.analysis.shares import require_within_limits
    from poikeras.data.photos import one_photo
    from poikeras.data.posts import one_post
    from poikeras.data.writers import format_table, write_table

    if (shares or group) and not (run and data and shares):
        raise PoikerasError("--shares and --by need a run folder, --data and --shares FILE.")
    if out and shares and out.resolve() == shares.resolve():
        raise PoikerasError("--out and --shares name the same file.")
    _check_destination(out, data, "id,predicted,p_", "predictions")
    _check_destination(shares, data, "group,class,posts,counted,", "shares")
    photo = one_photo(str(image or ""))
    backend = open_run(run) if run else connect(server)
    task = next(name for name, task in TASKS.items() if task.input in backend.inputs)
    other = task_module(task, layout, AuthorOptions(languages=language or ()))
    if (kept or group) and (other or not data):
        raise PoikerasError("--keep and --by need a table as --data.")
    if shares:
        require_within_limits(classes=len(backend.classes), groups=1)
    from poikeras.deploy.bulk import predict_posts

    metrics = run_folder.read_metrics(run) if run else {}
    if other:
        table = other.predict(backend, data, text or "", photo, language or ())
        if shares:
            write_table(other.shares(table, metrics, backend.classes), shares)
    elif data:
        if run:
            layout = replace(layout, trained_on=run_folder.read_config(run)["columns"])
        counts = _predict_table(backend, data, layout, kept, group, out)
        if shares or (out and run and len(backend.classes) <= SHOWN_SHARES):
            _give_shares(counts, metrics, backend.classes, shares, show=bool(out and not group))
        return
    else:
        table = predict_posts(
            backend, one_post(text or "", image if layout.objects else photo, layout.objects)
        )
    if out:
        write_table(table, out)
        print(f"Wrote {len(table):,} prediction(s) to {out}.")
    elif data:
        print(format_table(table), end="")
    else:
        scores = {name: table[f"p_{name}"][0] for name in backend.classes}
        print(f"Predicted: {table['predicted'][0]}")
        for name in sorted(scores, key=scores.__getitem__, reverse=True):
            print(f"  {scores[name]:.3f}  {name}")


def _predict_table(
    backend: Any, data: Path, layout: Layout, kept: list[str], by: str | None, out: Path | None
) -> Counts:
    from poikeras.analysis.shares import count, require_within_limits
    from poikeras.data.posts import KEPT, Posts
    from poikeras.deploy.job import predict_table

    counts: Counts = Counter()
    groups: set[str] = set()

    def check_groups(posts: Posts) -> None:
        if by:
            groups.update(group.strip() for group in posts.rows[KEPT + by])
            require_within_limits(classes=len(backend.classes), groups=len(groups))

    # The column to group by is kept last, and so comes just before the photos' problems.
    rows = predict_table(
        backend,
        backend.identity,
        data,
        layout,
        keep=[name for name in kept if name != by] + ([by] if by else []),
        out=out,
        check=check_groups,
        each=lambda part: counts.update(count(part["predicted"], part.iloc[:, -2] if by else None)),
    )
    if out:
        print(f"Wrote {rows:,} prediction(s) to {out}.")
    return counts


def _give_shares(
    counts: Counts, metrics: dict[str, Any], classes: list[str], path: Path | None, *, show: bool
) -> None:
    from poikeras.analysis.shares import class_shares, held_out_confusion
    from poikeras.data.writers import write_table

    table = class_shares(counts, held_out_confusion(metrics), classes)
    if path:
        write_table(table, path)
    if show:
        print_shares(table)


def _check_destination(out: Path | None, data: Path | None, header: str, kind: str) -> None:
    """An earlier file of this kind may be replaced, but not the input, nor any other file."""
    from poikeras.data.tables import starts_with_header
    from poikeras.data.writers import require_writable

    if out is None:
        return
    if out.exists():
        is_input = data and data.exists() and out.samefile(data)
        if is_input or not out.is_file() or not starts_with_header(out, header):
            raise PoikerasError(f"{out} exists, and is not a file of {kind}. Choose another name.")
    require_writable(out)
