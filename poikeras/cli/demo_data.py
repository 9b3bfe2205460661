from pathlib import Path
from typing import Annotated

from typer import Option

from poikeras.cli.options import TaskName
from poikeras.cli.tasks import other_task
from poikeras.files import require_vacant


def demo_data(
    out: Annotated[Path, Option(help="A new folder for the table and pictures.")],
    task: TaskName = "poi",
) -> None:
    """Write the generated demo set, as an example of a table or a corpus."""
    from poikeras.data.demo import write_demo

    require_vacant(out)
    other = other_task(task)
    print(f"Wrote {other.demo_data(out) if other else write_demo(out)}.")
