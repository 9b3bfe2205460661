from poikeras.cli.options import RunFolder
from poikeras.runs.run import Run


def finish(run: RunFolder) -> None:
    """Write the export or the report that a run lacks, without training again."""
    stored = Run.read(run, with_model=True)
    from poikeras.runs import writing

    writing.finish(stored, run)
    print(f"The run in {run} is complete.")
