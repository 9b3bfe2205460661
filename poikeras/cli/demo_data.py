from pathlib import Path
from typing import Annotated

from typer import Option

from poikeras.files import require_vacant


def demo_data(
    out: Annotated[Path, Option(help="A new folder for the table and pictures.")],
) -> None:
    """Write the generated demo set, as an example of a table."""
    from poikeras.data.demo import write_demo

    require_vacant(out)
    print(f"Wrote {write_demo(out)}.")
