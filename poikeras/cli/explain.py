from pathlib import Path
from typing import Annotated, Any

from typer import Option

from poikeras.cli.options import RunFolder, with_options
from poikeras.errors import PoikerasError
from poikeras.runs.run import Run


@with_options("objects")
def explain(
    options: dict[str, Any],
    run: RunFolder,
    out: Annotated[Path, Option(help="The HTML file to write.")],
    text: Annotated[str, Option(help="The post's text.")] = "",
    image: Annotated[Path | None, Option(help="The post's photo.")] = None,
) -> None:
    """Draw why a run gives one post its class."""
    if not (text or image):
        raise PoikerasError("Give the post as --text, --image or both.")
    stored = Run.read(run, with_model=True)
    config = stored.task.configure(**options)
    explanation = stored.task.explain(stored, {"text": text, "image": image}, config)
    print(f"Predicted: {explanation.predicted}. The explanation is in {explanation.save(out)}.")
