"""The command line. Each verb imports what is slow only when it runs, so `--help` is quick."""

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
    review,
    serve,
    tune,
)
from poikeras.terminal import run_app

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for verb in (
    fit.fit,
    predict.predict,
    evaluate.evaluate,
    review.review,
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
