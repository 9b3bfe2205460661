"""Results, on standard output."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table


def print_scores(reports: dict[str, dict[str, Any]]) -> None:
    from poikeras.metrics import by_subset

    names = ("macro_f1", "macro_precision", "macro_recall", "accuracy")
    rows = [
        [title if split == "all" else f"{split}, {title}", f"{scores['posts']:,}"]
        + [f"{100 * scores[name]:.1f}" for name in names]
        for split, report in reports.items()
        for title, scores in by_subset(report)
    ]
    print_table(["", "Posts", "Macro F1", "Precision", "Recall", "Accuracy"], rows)


def print_shares(table: Any) -> None:
    rows = [
        [
            row["class"],
            f"{row['counted']:.1%}",
            f"{row['share']:.1%}",
            f"{row['low']:.1%} to {row['high']:.1%}",
        ]
        for row in table.to_dict("records")
    ]
    print_table(["Share", "Counted", "Corrected", "95% interval"], rows)


def print_table(titles: list[str], rows: list[list[str]]) -> None:
    numbers = [Column(title, justify="right") for title in titles[1:]]
    table = Table(titles[0], *numbers, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*row)
    Console(markup=False, highlight=False, emoji=False).print(table)
