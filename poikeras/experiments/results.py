"""A comparison's summary as CSV, Markdown, LaTeX and a plot."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from poikeras.data.writers import write_table

TITLES = {
    "macro_f1": "Macro F1",
    "macro_precision": "Precision",
    "macro_recall": "Recall",
    "accuracy": "Accuracy",
}
SIGNIFICANT_BELOW = 0.05
LATEX_WORDS = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}


def write_results(summary: pd.DataFrame, folder: Path) -> None:
    write_table(summary, folder / "results.csv")
    (folder / "results.md").write_text(markdown(summary), encoding="utf-8")
    (folder / "results.tex").write_text(latex(summary), encoding="utf-8")
    plot(summary).savefig(folder / "results.png", dpi=150)


def markdown(summary: pd.DataFrame) -> str:
    caption = _caption(summary, _escape_markdown, "†")
    return f"{markdown_table(_cells(summary, str, '†'))}\n{caption}\n"


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the header, and all columns but the first are numbers."""
    header, *body = ([_escape_markdown(cell) for cell in row] for row in rows)
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *body]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def _escape_markdown(text: str) -> str:
    return re.sub(r"[\\|*`<\[]", r"\\\g<0>", text)


def latex(summary: pd.DataFrame) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\~^#$%&_{}]", lambda m: LATEX_WORDS.get(m[0], f"\\{m[0]}"), text)

    dagger = r"$^\dagger$"
    header, *rows = (" & ".join(cells) + r" \\" for cells in _cells(summary, escape, dagger))
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\begin{{tabular}}{{l{'r' * (len(TITLES) + 1)}}}",
        *[r"\hline", header, r"\hline", *rows, r"\hline"],
        r"\end{tabular}",
        rf"\caption{{{_caption(summary, escape, dagger)}}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def plot(summary: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(6.5, 1.3 + 0.32 * len(summary)), layout="constrained")
    axes = figure.subplots()
    first = summary.iloc[0]
    means, spreads = 100 * summary["macro_f1"], 100 * summary["macro_f1_std"].fillna(0)
    rows = range(len(summary))
    axes.errorbar(means, rows, xerr=spreads, fmt="o", markersize=4, capsize=3)
    for row, mean, spread in zip(rows, means, spreads, strict=True):
        axes.annotate(f"{mean:.1f}", (mean + spread, row), (6, -3), textcoords="offset points")
    axes.axvline(
        means[summary["system"] == first["baseline"]].item(), color="0.7", ls="--", zorder=0
    )
    axes.set_yticks(rows, summary["system"], parse_math=False)
    axes.set_ylim(len(summary) - 0.5, -0.5)
    axes.margins(x=0.12)
    axes.set_xlabel(
        f"Macro F1 on {first['split']}: mean and standard deviation of {first['seeds']} seed(s)\n"
        f"Dashed: {first['baseline']}",
        parse_math=False,
    )
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def _cells(summary: pd.DataFrame, escape: Callable[[str], str], dagger: str) -> list[list[str]]:
    reference = summary.set_index("system")["macro_f1"][summary["baseline"].iloc[0]]
    lines = [["System", *TITLES.values(), "p"]]
    for row in summary.to_dict("records"):
        cells = [escape(row["system"])]
        for score in TITLES:
            spread = f" ({100 * row[f'{score}_std']:.2f})" if row["seeds"] > 1 else ""
            cells.append(f"{100 * row[score]:.2f}{spread}")
        if row["p_value"] < SIGNIFICANT_BELOW and row["macro_f1"] > reference:
            cells[1] += dagger
        lines.append([*cells, "" if pd.isna(row["p_value"]) else f"{row['p_value']:.2g}"])
    return lines


def _caption(summary: pd.DataFrame, escape: Callable[[str], str], dagger: str) -> str:
    first = summary.iloc[0]
    if first["seeds"] == 1:
        return f"Scores on {first['split']}, from one seed."
    return (
        f"Scores on {first['split']}: mean (standard deviation) of {first['seeds']} seeds. p is "
        f"Welch's t-test of macro F1 against {escape(first['baseline'])}; {dagger} marks a gain "
        f"with p below {SIGNIFICANT_BELOW}."
    )
