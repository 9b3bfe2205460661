import pandas as pd

from poikeras.experiments.results import TITLES, latex, markdown

SUMMARY = pd.DataFrame(
    {
        "system": ["a_b|c", "50% & $1"],
        "baseline": "a_b|c",
        "split": "test",
        "seeds": 3,
        "p_value": [float("nan"), 0.01],
        **{score: [0.5, 0.75] for score in TITLES},
        **{f"{score}_std": 0.01 for score in TITLES},
    }
)


def test_latex_escapes_names_and_needs_no_package():
    text = latex(SUMMARY)
    assert r"50\% \& \$1 & 75.00 (1.00)$^\dagger$ & 75.00 (1.00) &" in text
    assert r"against a\_b|c; $^\dagger$ marks a gain with p below 0.05.}" in text
    assert text.count(r"\hline") == 3
    assert "rule" not in text


def test_a_bar_in_a_name_does_not_split_a_markdown_cell():
    text = markdown(SUMMARY)
    assert r"| a_b\|c | 50.00 (1.00) |" in text
    assert r"against a_b\|c; † marks" in text
