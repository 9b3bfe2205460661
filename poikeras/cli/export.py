import shutil
from pathlib import Path
from typing import Annotated

from typer import Option

from poikeras.cli.options import Run


def export(
    run: Run, to: Annotated[Path, Option(help="The model's base folder, as TF Serving sees it.")]
) -> None:
    """Add a run's SavedModel to a base folder, as its next numbered version."""
    from poikeras import run_folder
    from poikeras.deploy.versions import add_version, read_classes

    source = run_folder.export_of(run)
    read_classes(source)
    print(f"Exported to {add_version(to, lambda draft: shutil.copytree(source, draft))}.")
