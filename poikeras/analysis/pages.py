"""What the pages share. Each is one file, with no script and no link to anything else."""

import base64
import io
from typing import Any

import jinja2
from PIL import Image

from poikeras.data.photos import FORMATS
from poikeras.data.pictures import as_shown

PHOTO_SIDE = 384


def render(name: str, *, source: str = "", **values: Any) -> str:
    """Fills in a template, and escapes every value as HTML.

    Args:
        name: The file name of one of this package's templates.
        source: A template's text, to use in place of that one. It may extend this package's.
        **values: The template's variables.
    """
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("poikeras", "analysis"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["percent"] = lambda share: f"{100 * share:.1f}"
    # The `z` gives a plus sign to a change that rounds to zero.
    environment.filters["points"] = lambda change: f"{100 * change:+z.1f}".replace("-", "−")
    environment.filters["photo"] = photo_url
    page = environment.from_string(source) if source else environment.get_template(name)
    return page.render(**values)


def data_url(kind: str, content: bytes) -> str:
    """A URL that holds the picture `content`, of a `kind` such as "jpeg"."""
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def photo_url(photo: bytes) -> str:
    """A URL that holds the photo, upright, small and untagged. It is empty if decoding fails."""
    try:
        image = Image.open(io.BytesIO(photo), formats=FORMATS)
        image.draft(None, (2 * PHOTO_SIDE, 2 * PHOTO_SIDE))  # A JPEG shrinks as it is decoded.
        upright = as_shown(image, PHOTO_SIDE)
    except OSError:
        return ""
    upright.save(file := io.BytesIO(), "JPEG", quality=85)
    return data_url("jpeg", file.getvalue())
