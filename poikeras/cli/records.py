from pathlib import Path
from typing import Annotated, Any

from typer import Option

from poikeras.catalog import find_task
from poikeras.cli.options import ABOUT_DATA, TaskName, with_options
from poikeras.files import require_vacant
from poikeras.quiet import start_tensorflow


@with_options(*(name for name in ABOUT_DATA if name != "groups"))
def records(
    options: dict[str, Any],
    data: Annotated[Path, Option(help="A table of labelled posts, or a PAN corpus.")],
    out: Annotated[str, Option(help="A new folder, local or such as gs://bucket/records.")],
    task: TaskName = "poi",
) -> None:
    """Write training data as sharded TFRecords, which fit takes as --data."""
    require_vacant(Path(out))
    config = find_task(task).configure(**options)
    start_tensorflow(keras=False)
    print(find_task(task).write_records(config, data, out))
    print(f"The records are in {out}.")
