from importlib import import_module

from poikeras.cli.options import Run
from poikeras.cli.tasks import other_task


def finish(run: Run) -> None:
    """Write the export or the report that a run lacks, without training again."""
    from poikeras import run_folder

    verbs = other_task(run_folder.read_config(run)["task"])
    package = import_module(str(verbs.__package__) if verbs else "poikeras")
    package.load(run)._finish(run)
    print(f"The run in {run} is complete.")
