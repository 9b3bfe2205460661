"""`python -m pan2018`: the shared task's calling convention, and its XML."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from poikeras.errors import PoikerasError
from poikeras.runs.run import Run
from poikeras.terminal import run_app

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def answer(
    model: Annotated[Path, Option(help="A run folder of the task pan.")],
    corpus: Annotated[Path, Option("-c", "-i", "--input", help="The corpus to read.")],
    output: Annotated[Path, Option("-o", "--output", help="The folder for LANGUAGE/ID.xml.")],
    language: Annotated[list[str] | None, Option(help="Only this one. May be repeated.")] = None,
) -> None:
    """Write each author's text, image and combined answer, as PAN 2018 asks for them."""
    from pan2018.corpus import find_authors
    from pan2018.queries import AuthorQueries

    run = Run.read(model)
    if run.task.name != "pan":
        raise PoikerasError(f"{model} is not a run of the task pan.")
    authors = find_authors(corpus, labelled=False, languages=language or ())
    AuthorQueries(run.backend, authors).answers().write_xml(output)
    print(f"Wrote {len(authors):,} answer(s) to {output}.")


if __name__ == "__main__":
    run_app(app, None, "python -m pan2018")
