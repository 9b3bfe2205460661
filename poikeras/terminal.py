"""Running a command line, so that a problem the user can fix is one line and no traceback."""

import atexit
import gc
import io
import os
import sys
import warnings

import typer

from poikeras.errors import PoikerasError
from poikeras.files import explaining_a_full_disk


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
