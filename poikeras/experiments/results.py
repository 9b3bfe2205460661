"""A comparison's summary as CSV, Markdown, LaTeX and a plot.

pandas writes the LaTeX, but not the Markdown, where it lets a `|` in a name split its cell.
Each `summary` is what `summarise` gives: a row for each system.
"""

import re
from collections.abc import Container, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from pandas.io.formats.style import Styler

from poikeras.data.writers import write_table
from poikeras.experiments.folder import Result
from poikeras.scoring.metrics import p_value

TITLES = {
    "macro_f1": "Macro F1",
    "macro_precision": "Precision",
    "macro_recall": "Recall",
    "accuracy": "Accuracy",
}
LABEL_SET_TITLES = TITLES | {"accuracy": "Exact match", "micro_f1": "Micro F1"}
SIGNIFICANT_BELOW = 0.05
DAGGER = "†"
# pandas' own rules would need the LaTeX package booktabs.
LATEX_RULES = [{"selector": f"{at}rule", "props": ":hline;"} for at in ("top", "mid", "bottom")]


def summarise(runs: dict[str, list[Result]], baseline: str) -> pd.DataFrame:
    """A row for each system: means, sample standard deviations, and macro F1's p-value."""
    split, seeds = "test" if "test" in runs[baseline][0] else "dev", len(runs[baseline])
    reference = [run[split]["macro_f1"] for run in runs[baseline]]
    rows = []
    for name, own in runs.items():
        row: dict[str, object] = {"system": name, "split": split, "seeds": seeds}
        scores = {score: [run[split][score] for run in own] for score in _titles(own[0][split])}
        for score, values in scores.items():
            row[score] = np.mean(values)
            row[f"{score}_std"] = np.std(values, ddof=1) if seeds > 1 else np.nan
        p = np.nan if name == baseline else p_value(scores["macro_f1"], reference)
        rows.append(row | {"baseline": baseline, "p_value": p})
    return pd.DataFrame(rows)


def _titles(scores: Container[str]) -> dict[str, str]:
    return LABEL_SET_TITLES if "micro_f1" in scores else TITLES


def write_results(summary: pd.DataFrame, folder: Path) -> None:
    """Writes `results.csv`, `.md`, `.tex` and `.png` into `folder`."""
    write_table(summary, folder / "results.csv")
    (folder / "results.md").write_text(markdown(summary), encoding="utf-8")
    (folder / "results.tex").write_text(latex(summary), encoding="utf-8")
    plot(summary).savefig(folder / "results.png", dpi=150)


def markdown(summary: pd.DataFrame) -> str:
    """The table of scores, and its caption."""
    cells = _cells(summary)
    table = markdown_table([cells.columns, *cells.to_numpy()])
    return f"{table}\n{_escape_markdown(_caption(summary))}\n"


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the header, and all columns but the first are numbers."""
    header, *body = ([_escape_markdown(cell) for cell in row] for row in rows)
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *body]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def _escape_markdown(text: str) -> str:
    return re.sub(r"[\\|*`<\[]", r"\\\g<0>", text)


def latex(summary: pd.DataFrame) -> str:
    """The table of scores, as a `table` environment with a caption."""
    style = _latex_style(_cells(summary)).set_table_styles(LATEX_RULES)
    # pandas escapes only cells, so the caption goes through a table of one cell.
    caption = _latex_style(pd.DataFrame([_caption(summary)])).hide(axis="columns").to_string()
    alignment = "l" + "r" * (len(_titles(summary)) + 1)
    table = style.to_latex(
        caption=caption.strip(), column_format=alignment, position_float="centering"
    )
    return table.replace(DAGGER, r"$^\dagger$")


def _latex_style(cells: pd.DataFrame) -> Styler:
    return cells.style.hide(axis="index").format(escape="latex")


def plot(summary: pd.DataFrame) -> Figure:
    """Each system's macro F1 with its spread, and a dashed line at the baseline's."""
    figure = Figure(figsize=(6.5, 1.3 + 0.32 * len(summary)), layout="constrained")
    axes = figure.subplots()
    first = summary.iloc[0]
    means, spreads = 100 * summary["macro_f1"], 100 * summary["macro_f1_std"].fillna(0)
    rows = range(len(summary))
    axes.errorbar(means, rows, xerr=spreads, fmt="o", markersize=4, capsize=3)
    for row, mean, spread in zip(rows, means, spreads, strict=True):
        axes.annotate(f"{mean:.1f}", (mean + spread, row), (6, -3), textcoords="offset points")
    axes.axvline(100 * _baseline_f1(summary), color="0.7", linestyle="--", zorder=0)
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


def _baseline_f1(summary: pd.DataFrame) -> float:
    return summary.loc[summary["system"] == summary["baseline"], "macro_f1"].item()


def _cells(summary: pd.DataFrame) -> pd.DataFrame:
    lines = []
    for row in summary.to_dict("records"):
        cells = [row["system"]]
        for score in _titles(summary):
            spread = f" ({100 * row[f'{score}_std']:.2f})" if row["seeds"] > 1 else ""
            cells.append(f"{100 * row[score]:.2f}{spread}")
        if row["p_value"] < SIGNIFICANT_BELOW and row["macro_f1"] > _baseline_f1(summary):
            cells[1] += DAGGER
        lines.append([*cells, "" if pd.isna(row["p_value"]) else f"{row['p_value']:.2g}"])
    return pd.DataFrame(lines, columns=["System", *_titles(summary).values(), "p"])


def _caption(summary: pd.DataFrame) -> str:
    first = summary.iloc[0]
    if first["seeds"] == 1:
        return f"Scores on {first['split']}, from one seed."
    return (
        f"Scores on {first['split']}: mean (standard deviation) of {first['seeds']} seeds. p is "
        f"Welch's t-test of macro F1 against {first['baseline']}; {DAGGER} marks a gain "
        f"with p below {SIGNIFICANT_BELOW}."
    )
