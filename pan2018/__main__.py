"""`python -m pan2018`: the shared task's calling convention, and its XML."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from poikeras.cli import run_app
from poikeras.cli.backends import open_run
from poikeras.cli.options import Languages
from poikeras.errors import PoikerasError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def answer(
    model: Annotated[Path, Option(help="A run folder of the task pan.")],
    corpus: Annotated[Path, Option("-c", "-i", "--input", help="The corpus to read.")],
    output: Annotated[Path, Option("-o", "--output", help="The folder for LANGUAGE/ID.xml.")],
    language: Languages = None,
) -> None:
    """Write each author's text, image and combined answer, as PAN 2018 asks for them."""
    from pan2018.corpus import find_authors
    from poikeras.run_folder import read_config

    if read_config(model)["task"] != "pan":
        raise PoikerasError(f"{model} is not a run of the task pan.")
    authors = find_authors(corpus, labelled=False, languages=language or ())
    backend = open_run(model)
    from pan2018.scoring import ask

    ask(backend, authors).write_xml(output)
    print(f"Wrote {len(authors):,} answer(s) to {output}.")


if __name__ == "__main__":
    run_app(app, None, "python -m pan2018")
