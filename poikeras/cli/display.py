"""Results, on standard output."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table


def print_scores(reports: dict[str, dict[str, Any]]) -> None:
    from poikeras.metrics import by_subset

    titles = ("Posts", "Macro F1", "Precision", "Recall", "Accuracy")
    table = Table("", *(Column(title, justify="right") for title in titles), box=box.SIMPLE_HEAD)
    for split, report in reports.items():
        for title, scores in by_subset(report):
            names = ("macro_f1", "macro_precision", "macro_recall", "accuracy")
            cells = [f"{100 * scores[name]:.1f}" for name in names]
            name = title if split == "all" else f"{split}, {title}"
            table.add_row(name, f"{scores['posts']:,}", *cells)
    Console(markup=False, highlight=False).print(table)
