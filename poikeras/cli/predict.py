from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from poikeras.cli.backends import connect, open_run, server_options
from poikeras.cli.options import AuthorOptions, Languages, table_options, task_module, with_options
from poikeras.cli.tasks import TASKS
from poikeras.data.layout import Layout
from poikeras.errors import PoikerasError

HEADER = b"id,predicted,p_"


@with_options(layout=table_options, server=server_options)
def predict(
    layout: Layout,
    server: dict[str, Any],
    run: Annotated[Path | None, Argument(help="A run folder.", show_default=False)] = None,
    data: Annotated[Path | None, Option(help="A table of posts, or a PAN corpus.")] = None,
    text: Annotated[str | None, Option(help="One post's text, in place of --data.")] = None,
    image: Annotated[Path | None, Option(help="That post's photo.")] = None,
    out: Annotated[
        Path | None, Option(help="The CSV file to write. Without it: the screen.")
    ] = None,
    keep: Annotated[str, Option(help="Columns to copy to the output, with commas between.")] = "",
    language: Languages = None,
) -> None:
    """Classify one post, or a table of them. Repeat the command to resume a killed job."""
    if (run is None) == (server["address"] is None):
        raise PoikerasError("Give either a run folder or --server HOST:PORT.")
    if (data is None) == (text is None and image is None):
        raise PoikerasError("Give either --data TABLE, or --text and --image for one post.")
    from poikeras import run_folder
    from poikeras.data.photos import read_photo
    from poikeras.data.posts import one_post
    from poikeras.data.tables import format_table, write_table

    if out:
        _check_destination(out, data)
    try:
        photo = read_photo(str(image)) if image else b""
    except PoikerasError as error:
        raise PoikerasError(f"{image}: {error}.") from error
    backend = open_run(run) if run else connect(server)
    task = next(name for name, task in TASKS.items() if task.input in backend.inputs)
    kept = [name.strip() for name in keep.split(",") if name.strip()]
    other = task_module(task, layout, AuthorOptions(languages=language or ()))
    if kept and (other or not data):
        raise PoikerasError("--keep needs a table as --data.")
    from poikeras.deploy.bulk import predict_posts
    from poikeras.deploy.job import predict_table

    if other:
        table = other.predict(backend, data, text or "", photo, language or ())
    elif data:
        if run:
            layout = replace(layout, trained_on=run_folder.read_config(run)["columns"])
        count = predict_table(backend, backend.identity, data, layout, keep=kept, out=out)
        if out:
            print(f"Wrote {count:,} prediction(s) to {out}.")
        return
    else:
        table = predict_posts(backend, one_post(text or "", photo))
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


def _check_destination(out: Path, data: Path | None) -> None:
    """Earlier predictions may be replaced, but not the input, nor any other file."""
    if not out.exists():
        return
    if out.is_file() and not (data and data.exists() and out.samefile(data)):
        with out.open("rb") as file:
            if file.read(len(HEADER)) in (HEADER, b""):
                return
    raise PoikerasError(f"{out} exists, and is not a file of predictions. Choose another --out.")
