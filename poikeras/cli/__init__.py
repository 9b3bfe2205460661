"""The command line. Each verb imports what is slow only when it runs, so `--help` is quick."""

import atexit
import gc
import io
import os
import sys
import warnings
from typing import Annotated

import typer

from poikeras import __version__
from poikeras.cli import (
    compare,
    demo_data,
    evaluate,
    explain,
    export,
    finish,
    fit,
    hydrate,
    objects,
    predict,
    records,
    serve,
    tune,
)
from poikeras.errors import PoikerasError
from poikeras.files import explaining_a_full_disk

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for verb in (
    fit.fit,
    predict.predict,
    evaluate.evaluate,
    explain.explain,
    objects.objects,
    export.export,
    finish.finish,
    serve.serve,
    compare.compare,
    tune.tune,
    records.records,
    hydrate.hydrate,
    demo_data.demo_data,
):
    app.command()(verb)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"poikeras {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_verb(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Classify social-media posts from their text and photos."""


def main(arguments: list[str] | None = None) -> None:
    run_app(app, arguments, "poikeras")


def run_app(app: typer.Typer, arguments: list[str] | None, name: str) -> None:
    os.environ["KERAS_BACKEND"] = "tensorflow"  # The user's choice is for their other programs.
    # Importing TensorFlow and tracing make millions of lasting objects, which Python would rescan.
    gc.set_threshold(50_000, 20, 100)
    atexit.register(gc.freeze)  # Collecting them at exit takes about a second.
    # Pillow warns of odd metadata and of large pictures, and the photo reader deals with both.
    warnings.filterwarnings("ignore", module="PIL")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Labels are in any script, whatever the locale.
    try:
        with explaining_a_full_disk():
            app(arguments, prog_name=name)
    except (PoikerasError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
