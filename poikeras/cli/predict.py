from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from poikeras import progress
from poikeras.analysis.display import print_shares
from poikeras.catalog import task_of_signature
from poikeras.cli.options import (
    Cells,
    EngineName,
    Names,
    Photos,
    Texts,
    once,
    post_cells,
    with_options,
)
from poikeras.cli.predict_output import check_destination, show_one
from poikeras.errors import PoikerasError
from poikeras.runs.run import Run
from poikeras.scoring.held_out import held_out_reports

SHOWN_SHARES = 30


def _server(text: str, *flags: str, **options: Any) -> Any:
    return Option(*flags, help=text, rich_help_panel="Server", **options)


@with_options("columns", "encoding", "objects", "languages")
def predict(
    options: dict[str, Any],
    run: Annotated[Path | None, Argument(help="A run folder.", show_default=False)] = None,
    data: Annotated[Path | None, Option(help="A table of posts, or a PAN corpus.")] = None,
    text: Texts = None,
    image: Photos = None,
    feature: Cells = None,
    out: Annotated[
        Path | None,
        Option(help="A .csv, .tsv, .xlsx, .parquet, .json or .jsonl file. Without it: the screen."),
    ] = None,
    keep: Annotated[
        Names, Option(help="Columns to copy to the output, with commas between.", metavar="NAMES")
    ] = None,
    shares: Annotated[
        Path | None, Option(help="A file for each class's corrected share of the data.")
    ] = None,
    by: Annotated[
        Names, Option(help="Give the shares for each value of this column.", metavar="NAME")
    ] = None,
    max_error: Annotated[
        float | None,
        Option(
            help="Accept answers with at most this error rate, such as 0.1, and mark the rest.",
            metavar="RATE",
        ),
    ] = None,
    engine: EngineName = None,
    server: Annotated[str | None, _server("HOST:PORT of a gRPC server, in place of RUN.")] = None,
    model: Annotated[str, _server("The model's name on that server.")] = "poi",
    tls: Annotated[bool, _server("Encrypt, and trust the usual authorities.", "--tls")] = False,
    ca_file: Annotated[Path | None, _server("Encrypt, and trust this PEM file.")] = None,
    deadline: Annotated[float, _server("Seconds that one call may take.", min=0.001)] = 120,
    retries: Annotated[int, _server("Further tries when it is away or busy.", min=0)] = 5,
) -> None:
    """Classify one post, or a table of them. Repeat the command to resume a killed job."""
    kept = [name.strip() for name in (once("--keep", keep) or "").split(",") if name.strip()]
    group = once("--by", by)
    if (run is None) == (server is None):
        raise PoikerasError("Give either a run folder or --server HOST:PORT.")
    if (data is None) == (not (text or image or feature)):
        raise PoikerasError("Give either --data TABLE, or --text and --image for one post.")
    if (shares or group) and not (run and data and shares):
        raise PoikerasError("--shares and --by need a run folder, --data and --shares FILE.")
    if max_error is not None and server:
        raise PoikerasError(
            "--max-error needs a run folder, since a server does not have the held-out scores."
        )
    if engine and server:
        raise PoikerasError("A server chooses its own engine. Give --engine to serve.")
    if kept and not data:
        raise PoikerasError("--keep and --by need a table as --data.")
    if out and shares and out.resolve() == shares.resolve():
        raise PoikerasError("--out and --shares name the same file.")
    check_destination(out, data, "id,predicted,p_", "predictions")
    check_destination(shares, data, "group,class,posts,counted,", "shares")
    from poikeras.analysis.shares import ShareCounter, reports_for_shares
    from poikeras.data.writers import write_table
    from poikeras.deploy.bulk import predictions
    from poikeras.deploy.client import Client
    from poikeras.deploy.job import predict_in_chunks

    stored = Run.read(run, engine=engine) if run else None
    if stored and shares:
        reports_for_shares(stored.metrics)  # A run with none is refused before any scoring.
    acceptance = None
    if max_error is not None:
        from poikeras.analysis.acceptance import Acceptance  # SciPy would slow every other job.

        acceptance = Acceptance(stored, max_error)
        progress.say(acceptance.describe_threshold())
    finish = acceptance.mark if acceptance else lambda table: table
    connection: Any = {"tls": tls, "ca_file": ca_file, "deadline": deadline, "retries": retries}
    backend = stored.backend if stored else Client(str(server), model, **connection)
    task = task_of_signature(backend.inputs)
    config = task.configure(**options)
    if not data:
        query = task.one_query(backend, post_cells(text, image, feature), config)
        show_one(finish(predictions(backend, [query])), backend.classes, out)
        return
    if group:  # The shares are given by the last column that is copied.
        kept = [name for name in kept if name != group] + [group]
    is_grouped = bool(group or task.has_share_groups)
    counter = ShareCounter(len(backend.classes), is_grouped, is_limited=bool(shares))
    chunks = partial(task.read_queries, backend, data, config, stored, kept)
    rows = predict_in_chunks(
        backend,
        backend.identity,
        chunks,
        out=out,
        check=counter.check,
        each=counter.add,
        finish=finish,
    )
    if out:
        print(f"Wrote {rows:,} prediction(s) to {out}.")
    if acceptance:
        progress.say(acceptance.describe_marked())
    has_scores = stored and held_out_reports(stored.metrics)
    is_shown = out and has_scores and not is_grouped and len(backend.classes) <= SHOWN_SHARES
    if shares or is_shown:
        table = task.shares(counter.counts, stored)
        if shares:
            write_table(table, shares)
        if is_shown:
            print_shares(table)
