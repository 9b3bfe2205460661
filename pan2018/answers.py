"""The three answers for some authors, as a table, as scores, and as the shared task's XML."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from poikeras.deploy.bulk import prediction_table
from poikeras.files import staged
from poikeras.scoring.metrics import overall_scores, score_report

# The model's output, its name in reports, and its attribute in the XML.
KINDS = [
    ("text_scores", "text", "gender_txt"),
    ("image_scores", "image", "gender_img"),
    ("scores", "combined", "gender_comb"),
]


@dataclass(frozen=True)
class Answers:
    """`authors` has the columns `id`, `language`, `has_text` and `photos`. To be scored, it needs
    `truth` and `group` too."""

    authors: pd.DataFrame
    scores: dict[str, np.ndarray]  # By the model's output.
    classes: list[str]

    @classmethod
    def of_own_classes(
        cls,
        authors: pd.DataFrame,
        scores: dict[str, np.ndarray],
        own_classes: Sequence[str],
        classes: list[str],
    ) -> Answers:
        """From scores over one language's own classes."""
        spread = np.equal.outer(own_classes, classes).astype(np.float32)
        spread_scores = {
            name: values.astype(np.float32) @ spread for name, values in scores.items()
        }
        return cls(authors, spread_scores, classes)

    @classmethod
    def join(cls, parts: Iterable[Answers]) -> Answers:
        parts = list(parts)
        scores = {name: np.concatenate([p.scores[name] for p in parts]) for name in parts[0].scores}
        return cls(pd.concat(part.authors for part in parts), scores, parts[0].classes)

    def of_language(self, language: str) -> Answers:
        return self.select((self.authors["language"] == language).to_numpy())

    def select(self, rows: np.ndarray) -> Answers:
        scores = {name: values[rows] for name, values in self.scores.items()}
        return Answers(self.authors[rows], scores, self.classes)

    def report(self) -> dict[str, Any]:
        """The combined answer's scores."""
        return score_report(
            self.authors["truth"].to_numpy(),
            self.scores["scores"],
            self.classes,
            has_image=self.authors["photos"].to_numpy() > 0,
            has_text=self.authors["has_text"].to_numpy(),
            groups=pd.factorize(self.authors["group"], sort=True)[0],
        )

    def scores_by_answer(self) -> dict[str, dict[str, float]]:
        truth = self.authors["truth"].to_numpy()
        return {name: overall_scores(truth, self.scores[key].argmax(1)) for key, name, _ in KINDS}

    def table(self) -> pd.DataFrame:
        outputs = self.scores | {"label": np.char.encode(self._labels("scores").astype(str))}
        table = prediction_table(self.authors["id"], outputs, self.classes)
        table["language"] = self.authors["language"].to_numpy()
        for key, name, _ in KINDS[:2]:
            table[f"predicted_{name}"] = self._labels(key)
        return table.assign(photos=self.authors["photos"].to_numpy())

    def write_xml(self, folder: Path) -> None:
        labels = {attribute: self._labels(key) for key, _, attribute in KINDS}
        for row, (author_id, language) in enumerate(self.authors[["id", "language"]].to_numpy()):
            answers = {attribute: names[row] for attribute, names in labels.items()}
            element = ElementTree.Element("author", {"id": author_id, "lang": language} | answers)
            with staged(folder / language / f"{author_id}.xml") as draft:
                draft.write_bytes(ElementTree.tostring(element, "utf-8") + b"\n")

    def _labels(self, key: str) -> np.ndarray:
        return np.array(self.classes, dtype=object)[self.scores[key].argmax(axis=1)]
