"""A new model's scores on the posts that it did not learn from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from poikeras.catalog import FUSIONS
from poikeras.config.posts import PostConfig
from poikeras.data.labelling import label_texts
from poikeras.deploy.bulk import prediction_table
from poikeras.evidence.mixer import Scored
from poikeras.models.post_model import PostModel
from poikeras.posts.post_set import PostSet
from poikeras.scoring.targets import TARGETS
from poikeras.training.cross_validation import OutOfFold
from poikeras.training.encoding import PostBatches
from poikeras.training.final_stages import final_scores
from poikeras.training.head_fitting import Fitted


@dataclass(frozen=True)
class Judge:
    """Its methods return what `metrics.json` should say."""

    config: PostConfig
    posts: PostSet
    fitted: Fitted

    def split(self, name: str, batches: PostBatches) -> tuple[np.ndarray, dict[str, Any]]:
        """Also returns the posts' scores."""
        model, target = self.fitted.model, TARGETS[self.config.target]
        outputs = self.fitted.score(batches)
        scored = Scored(batches.labels, outputs["scores"], outputs["features"])
        scores, untempered = (final_scores(model, scored, tempered=t) for t in (True, False))
        metrics = {
            name: self._report(batches.rows, scores),
            "calibration": {
                "temperature": model.head.temperature,
                "before": target.reliability(scored.labels, untempered),
                "after": target.reliability(scored.labels, scores),
            },
        }
        if "text_share" in outputs and model.head.fusion_counts():
            members = target.indicators(scored.labels, len(model.classes)).T
            metrics["text_share"] = {
                label: float(outputs["text_share"][own].mean())
                for label, own in zip(model.classes, members, strict=True)
                if own.any()
            }
        return scores, metrics

    def folds(self, rows: np.ndarray, held_out: OutOfFold) -> dict[str, Any]:
        judged = held_out.is_judged
        if not judged.any():
            return {}
        truth, target = self.posts.labels[rows[judged]], TARGETS[self.config.target]
        return {
            "cross_validation": self._report(rows[judged], held_out.deciding[judged]),
            "calibration": {"after": target.reliability(truth, held_out.scores[judged])},
        }

    def _report(self, rows: np.ndarray, scores: np.ndarray) -> dict[str, Any]:
        fusion = FUSIONS[self.config.fusion]
        identities = self.posts.identities(rows, fusion.columns)
        return TARGETS[self.config.target].report(
            self.posts.labels[rows],
            scores,
            self.posts.classes,
            has_image=self.posts.has(fusion.visual_column, rows),
            thresholds=self.fitted.model.head.thresholds,
            has_text=identities.has_text(),
            groups=identities.groups(),
        )


def answers_of(model: PostModel, scores: np.ndarray) -> np.ndarray:
    """The model's `label` for each row."""
    head, tensor = model.head, tf.constant(scores, tf.float32)
    return model.classified(tensor, head.target, head.thresholds)["label"].numpy()


def out_of_fold_table(
    model: PostModel, posts: PostSet, rows: np.ndarray, held_out: OutOfFold
) -> pd.DataFrame:
    outputs = {"label": answers_of(model, held_out.deciding), "scores": held_out.scores}
    table = prediction_table(posts.ids[rows], outputs, posts.classes)
    table.insert(1, "fold", held_out.folds + 1)
    table.insert(2, "label", label_texts(posts.labels[rows], posts.classes))
    return table
