"""Results, on standard output."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

SHOWN_CLASSES = 40


def print_scores(reports: dict[str, dict[str, Any]], unit: str = "posts") -> None:
    """A row for each split and subset. Under a split's scores are their 95% intervals."""
    from poikeras.scoring.metrics import by_subset

    names = ("macro_f1", "macro_precision", "macro_recall", "accuracy")
    rows = []
    for split, report in reports.items():
        for title, scores in by_subset(report):
            title = title.replace("posts", unit)
            label = title if split == "all" else f"{split}, {title}"
            rows.append([label, f"{scores['posts']:,}", *(_percent(scores[n]) for n in names)])
            if scores is report and "intervals" in report:  # A version 1 run has none.
                ends = (report["intervals"].get(name, ()) for name in names)
                rows.append(["  95% interval", "", *("-".join(map(_percent, e)) for e in ends)])
    print_table(["", unit.title(), "Macro F1", "Precision", "Recall", "Accuracy"], rows)


def print_classes(report: dict[str, Any], unit: str = "posts") -> None:
    """The classes that the labels have. Of very many, it prints the commonest."""
    present = {name: scores for name, scores in report["classes"].items() if scores["posts"]}
    commonest = sorted(present, key=lambda name: -present[name]["posts"])[:SHOWN_CLASSES]
    rows = [
        [name, f"{scores['posts']:,}"]
        + [_percent(scores[key]) for key in ("f1", "precision", "recall")]
        for name, scores in present.items()
        if name in commonest
    ]
    print_table(["Class", unit.title(), "F1", "Precision", "Recall"], rows)
    if len(present) > len(rows):
        print(f"These are the commonest {len(rows)} of {len(present):,} classes. --json gives all.")
    if absent := len(report["classes"]) - len(present):
        print(f"The averages leave out {absent:,} class(es) that none of these {unit} has.")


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
    """Where the terminal is too narrow, the first column wraps, and the numbers stay whole."""
    names = Column(titles[0], overflow="fold")
    numbers = [Column(title, justify="right", no_wrap=True) for title in titles[1:]]
    table = Table(names, *numbers, box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    Console(markup=False, highlight=False, emoji=False).print(table)


def _percent(share: float) -> str:
    return f"{100 * share:.1f}"
