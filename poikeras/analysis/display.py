"""Results, on standard output."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

SHOWN_CLASSES = 40
ONE_LABEL_SCORES = {
    "macro_f1": "Macro F1",
    "macro_precision": "Precision",
    "macro_recall": "Recall",
    "accuracy": "Accuracy",
}
LABEL_SET_SCORES = {"macro_f1": "Macro F1", "micro_f1": "Micro F1", "accuracy": "Exact match"}


def print_scores(reports: dict[str, dict[str, Any]], unit: str = "posts") -> None:
    """A row for each split and subset. Under a split's scores are their 95% intervals."""
    from poikeras.scoring.metrics import by_subset

    several_labels = any("micro_f1" in report for report in reports.values())
    names = LABEL_SET_SCORES if several_labels else ONE_LABEL_SCORES
    rows = []
    for split, report in reports.items():
        for title, scores in by_subset(report):
            title = title.replace("posts", unit)
            label = title if split == "all" else f"{split}, {title}"
            rows.append([label, f"{scores['posts']:,}", *(_percent(scores[n]) for n in names)])
            if scores is report and "intervals" in report:  # A version 1 run has none.
                ends = (report["intervals"].get(name, ()) for name in names)
                rows.append(["  95% interval", "", *("-".join(map(_percent, e)) for e in ends)])
    print_table(["", unit.title(), *names.values()], rows)


def print_classes(report: dict[str, Any], unit: str = "posts") -> None:
    """The classes that the labels have. Of very many, it prints the commonest."""
    present = {name: scores for name, scores in report["classes"].items() if scores["posts"]}
    commonest = sorted(present, key=lambda name: -present[name]["posts"])[:SHOWN_CLASSES]
    titles = {"f1": "F1", "precision": "Precision", "recall": "Recall"}
    several_labels = "micro_f1" in report
    rows = [
        [name, f"{scores['posts']:,}", *(_percent(scores[key]) for key in titles)]
        + ([f"{scores['threshold']:.3f}"] if several_labels else [])
        for name, scores in present.items()
        if name in commonest
    ]
    if several_labels:
        averages = [
            [f"{kind.title()} average", "", *(_percent(report[f"{kind}_{key}"]) for key in titles)]
            for kind in ("macro", "micro")
        ]
        print_table(["Label", unit.title(), *titles.values(), "Threshold"], [*rows, [], *averages])
    else:
        print_table(["Class", unit.title(), *titles.values()], rows)
    if len(present) > len(rows):
        print(f"These are the commonest {len(rows)} of {len(present):,} classes. --json gives all.")
    if absent := len(report["classes"]) - len(present):
        which = "macro averages" if several_labels else "averages"
        print(f"The {which} leave out {absent:,} class(es) that none of these {unit} has.")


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
