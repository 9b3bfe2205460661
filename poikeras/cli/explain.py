from pathlib import Path
from typing import Annotated

from typer import Option

import poikeras
from poikeras.cli.options import ObjectFile, Run
from poikeras.errors import PoikerasError


def explain(
    run: Run,
    out: Annotated[Path, Option(help="The HTML file to write.")],
    text: Annotated[str, Option(help="The post's text.")] = "",
    image: Annotated[Path | None, Option(help="The post's photo.")] = None,
    objects: ObjectFile = None,
) -> None:
    """Draw why a run gives one post its class."""
    if not (text or image):
        raise PoikerasError("Give the post as --text, --image or both.")
    explanation = poikeras.load(run).explain(text, image, objects=objects)
    print(f"Predicted: {explanation.predicted}. The explanation is in {explanation.save(out)}.")
