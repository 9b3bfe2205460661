"""What the verbs do for authors."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pan2018.presets import AuthorConfig
from pan2018.stored_options import older_options
from poikeras.analysis.display import print_classes, print_scores, print_table
from poikeras.errors import PoikerasError
from poikeras.files import local_path
from poikeras.runs.task import Comparison, Json, Task

if TYPE_CHECKING:
    import pandas as pd

    from poikeras.analysis.shares import Counts
    from poikeras.deploy.backend import Backend
    from poikeras.deploy.bulk import Queries
    from poikeras.runs.run import Run
    from poikeras.training.workspace import Workspace


class AuthorTask(Task[AuthorConfig]):
    name = "pan"
    unit = "authors"
    config_class = AuthorConfig
    signature_input = "author"
    report_template = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    shares_by = "language"

    def write_demo(self, folder: Path) -> Path:
        from pan2018.demo import write_demo

        return write_demo(folder)

    def write_records(self, config: AuthorConfig, data: Path, out: str) -> str:
        from pan2018.corpus import find_splits
        from pan2018.records import Records, write_records
        from poikeras.records.location import Location

        write_records(find_splits(data, config.test_data, config.languages), Location(out))
        written = Records(Location(out))
        return "\n".join(map(written.summary, written.languages))

    def train(self, config: AuthorConfig, data: Any, workspace: Workspace | None) -> Run:
        from pan2018.training import train_run

        return train_run(config, data)

    def print_training(self, metrics: Json) -> None:
        _print_accuracy(
            {
                f"{language}, {split}": found[split]
                for language, found in metrics["languages"].items()
                for split in ("dev", "test")
                if split in found
            }
        )

    def older_options(self, config: Json, metrics: Json) -> Json:
        return older_options(config["settings"], metrics)

    def queries(
        self,
        backend: Backend,
        data: Any,
        config: AuthorConfig,
        run: Run | None = None,
        keep: Sequence[str] = (),
    ) -> Queries:
        from pan2018.corpus import find_authors
        from pan2018.queries import AuthorQueries

        if keep:
            raise PoikerasError("--keep and --by need a table as --data.")
        if isinstance(data, str | Path):
            data = find_authors(local_path(data), labelled=False, languages=config.languages)
        elif not isinstance(data, list):
            raise PoikerasError("This model takes a corpus of authors, not posts.")
        return AuthorQueries(backend, data)

    def one_query(
        self, backend: Backend, text: str, image: Path | None, config: AuthorConfig
    ) -> Queries:
        from pan2018.corpus import Author, Content
        from pan2018.queries import AuthorQueries
        from poikeras.data.photos import one_photo

        if len(set(config.languages)) > 1:
            raise PoikerasError("One author has one language. Give --language once.")
        author = Author("1", next(iter(config.languages), ""), Path("--text"))
        content = Content([text] if text else [], [one_photo(str(image))] if image else [], [])
        return AuthorQueries(backend, [author], [content])

    def shares(self, counts: Counts, run: Run) -> pd.DataFrame:
        """For each language, by its own error rates."""
        import pandas as pd

        from poikeras.analysis.shares import class_shares, discounted_confusion

        tables = []
        for language in sorted({language for language, _ in counts}):
            confusion = discounted_confusion(run.metrics["languages"][language])
            (own,) = confusion.sum(axis=1).nonzero()
            own_counts = {key: count for key, count in counts.items() if key[0] == language}
            classes = [run.config["classes"][number] for number in own]
            tables.append(class_shares(own_counts, confusion[own][:, own], classes))
        return pd.concat(tables)

    def evaluate(
        self,
        run: Run,
        data: Any,
        config: AuthorConfig,
        split: str | None = None,
        mistakes: Path | None = None,
    ) -> Json:
        from pan2018.evaluation import evaluate_authors

        if split or mistakes:
            raise PoikerasError("--split and --mistakes are for tables, not for a corpus.")
        return evaluate_authors(run, data, config)

    def print_evaluation(self, reports: Json) -> None:
        parts = (
            {"new": reports, "train": reports["train"]} if "train" in reports else {"all": reports}
        )
        parts = {name: part for name, part in parts.items() if part["posts"]}
        print_scores(parts, self.unit)
        if reports["posts"]:
            print_classes(reports, self.unit)
        _print_accuracy(
            {
                language if name == "all" else f"{language}, {name}": answers
                for name, part in parts.items()
                for language, answers in part["languages"].items()
            }
        )

    def compare(self, config: AuthorConfig, data: Any, out: Path, comparison: Comparison) -> str:
        from pan2018.compare import compare

        return compare(config, data, out, comparison)


def _print_accuracy(reports: dict[str, Json]) -> None:
    rows = [
        [title, f"{answers['text']['posts']:,}"]
        + [f"{100 * scores['accuracy']:.1f}" for scores in answers.values()]
        for title, answers in reports.items()
    ]
    print_table(["Accuracy", "Authors", "Text", "Image", "Combined"], rows)


TASK = AuthorTask()
