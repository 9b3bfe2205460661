"""What the verbs do for posts."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from poikeras.analysis.display import print_classes, print_scores
from poikeras.catalog import ENCODERS
from poikeras.config.base import ENCODER_OPTIONS
from poikeras.config.options import NotStored
from poikeras.config.posts import PostConfig, used_encoders
from poikeras.data.layout import Layout
from poikeras.runs.task import Comparison, Json, Task

if TYPE_CHECKING:
    import pandas as pd

    from poikeras.analysis.shares import Counts
    from poikeras.deploy.backend import Backend
    from poikeras.deploy.bulk import Queries
    from poikeras.runs.run import Run
    from poikeras.training.workspace import Workspace


class PostTask(Task[PostConfig]):
    name = "poi"
    unit = "posts"
    config_class = PostConfig
    signature_input = "text"

    def write_demo(self, folder: Path) -> Path:
        from poikeras.data.demo import write_demo

        return write_demo(folder)

    def write_records(self, config: PostConfig, data: Path, out: str) -> str:
        from poikeras.posts.records import write_records

        return write_records(config, data, out)

    def train(self, config: PostConfig, data: Any, workspace: Workspace | None) -> Run:
        from poikeras.posts.training import train_run

        return train_run(config, data, workspace)

    def print_training(self, metrics: Json) -> None:
        print_scores({split: metrics[split] for split in ("dev", "test") if split in metrics})

    def older_options(self, config: Json, metrics: Json) -> Json:
        settings = config["settings"]
        options = {name: settings[name] for name in PostConfig.options() if name in settings}
        for name, modality in ENCODER_OPTIONS.items():
            encoder = options.pop(name)  # Of a folder, only the name was kept.
            is_local = encoder not in ENCODERS[modality] and "://" not in encoder
            is_local |= modality in config.get("local_encoders", ())
            if name in used_encoders(settings["fusion"]):
                options[name] = NotStored(encoder) if is_local else encoder
        return options | {
            "columns": config.get("columns"),
            "split_seed": config.get("split_seed", 0),
        }

    def queries(
        self,
        backend: Backend,
        data: Any,
        config: PostConfig,
        run: Run | None = None,
        keep: Sequence[str] = (),
    ) -> Queries:
        from poikeras.data.posts import join_chunks
        from poikeras.posts.queries import PostQueries, read_chunks

        layout = Layout.of(config, run.config.get("columns") if run else None)
        return PostQueries(backend, join_chunks(read_chunks(backend, data, layout, keep)))

    def chunks(
        self,
        backend: Backend,
        data: Any,
        config: PostConfig,
        run: Run | None = None,
        keep: Sequence[str] = (),
    ) -> Iterator[Queries]:
        from poikeras.posts.queries import PostQueries, read_chunks

        layout = Layout.of(config, run.config.get("columns") if run else None)
        return (PostQueries(backend, posts) for posts in read_chunks(backend, data, layout, keep))

    def one_query(
        self, backend: Backend, text: str, image: Path | None, config: PostConfig
    ) -> Queries:
        from poikeras.posts.queries import one_post_query

        return one_post_query(backend, {"text": text, "image": image}, config)

    def shares(self, counts: Counts, run: Run) -> pd.DataFrame:
        from poikeras.analysis.shares import class_shares, held_out_confusion

        return class_shares(counts, held_out_confusion(run.metrics), run.config["classes"])

    def evaluate(
        self,
        run: Run,
        data: Any,
        config: PostConfig,
        split: str | None = None,
        mistakes: Path | None = None,
    ) -> Json:
        from poikeras.posts.evaluation import evaluate_posts

        return evaluate_posts(run, data, config, split, mistakes).reports_by_split()

    def print_evaluation(self, reports: Json) -> None:
        if len(reports) > 1 and "all" in reports:
            reports["unseen"] = reports.pop("all")
        print_scores(reports)
        last = list(reports)[-1]
        if len(reports) > 1:
            print(f"Each class, for {last}:")
        print_classes(reports[last])
        if "train" in reports:
            print("Scores on train don't tell how the run does on new posts.")

    def compare(self, config: PostConfig, data: Any, out: Path, comparison: Comparison) -> str:
        from poikeras.posts.compare import compare

        return compare(config, data, out, comparison)

    def explain(self, run: Run, cells: Mapping[str, Any], config: PostConfig) -> Any:
        from poikeras.analysis.explanation import explain
        from poikeras.posts.queries import one_post_query

        query = one_post_query(run.backend, cells, config)
        return explain(run.model, run.backend, next(query.rows(query.order())), query.photo)

    def tune(self, config: PostConfig, data: Any, out: Path, trials: int) -> str:
        from poikeras.posts.tune import tune

        return tune(config, data, out, trials)


TASK = PostTask()
