from pathlib import Path
from typing import Annotated, Any

from typer import Option

from poikeras.cli.options import Cells, Photos, RunFolder, Texts, post_cells, with_options
from poikeras.errors import PoikerasError
from poikeras.runs.run import Run


@with_options("objects")
def explain(
    options: dict[str, Any],
    run: RunFolder,
    out: Annotated[Path, Option(help="The HTML file to write.")],
    text: Texts = None,
    image: Photos = None,
    feature: Cells = None,
) -> None:
    """Draw why a run gives one post its class."""
    if not (any(text or ()) or image or feature):
        raise PoikerasError("Give the post as --text, --image or both.")
    stored = Run.read(run, with_model=True)
    config = stored.task.configure(**options)
    explanation = stored.task.explain(stored, post_cells(text, image, feature), config)
    answer = explanation.predicted if explanation.answer is None else explanation.answer
    print(f"Predicted: {answer or 'no label'}. The explanation is in {explanation.save(out)}.")
