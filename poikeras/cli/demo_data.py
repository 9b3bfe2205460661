from pathlib import Path
from typing import Annotated

from typer import Option

from poikeras.catalog import find_task
from poikeras.cli.options import TaskName
from poikeras.files import require_vacant


def demo_data(
    out: Annotated[Path, Option(help="A new folder for the table and pictures.")],
    task: TaskName = "poi",
) -> None:
    """Write the generated demo set, as an example of a table or a corpus."""
    require_vacant(out)
    print(f"Wrote {find_task(task).write_demo(out)}.")
