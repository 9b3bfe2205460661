"""`AuthorProfiler`: train, predict, evaluate, save and export, from Python."""

from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Self

import pandas as pd

from pan2018 import scoring
from pan2018.corpus import find_authors
from pan2018.evaluation import evaluate_authors
from pan2018.presets import Recipe
from pan2018.source import Corpus, open_source
from pan2018.stored_options import restored_options, stored_options
from pan2018.training import train
from poikeras import progress, run_folder
from poikeras.analysis.report import render_report
from poikeras.catalog import FUSIONS
from poikeras.data.writers import format_table
from poikeras.errors import PoikerasError
from poikeras.estimator import Estimator, Run, run_config
from poikeras.files import StrPath, local_path
from poikeras.models.author_model import AuthorModel
from poikeras.training.presets import Choices
from poikeras.training.workspace import Workspace


class AuthorProfiler(Estimator[AuthorModel]):
    """Classifies authors from their tweets and photos, with three answers for each language.

    It is for research on populations: a prediction is no statement of a person's identity.
    `options` are `PostClassifier`'s encoders and training options.

    Example:
        profiler = AuthorProfiler(fusion="concat").fit("pan18/train")
        profiler.predict("pan18/test")
    """

    def __init__(
        self,
        *,
        fusion: str = "concat",
        text_system: str | None = None,
        word_vectors: Mapping[str, StrPath] | None = None,
        verbose: bool = True,
        **options: Any,
    ) -> None:
        self.recipe = Recipe(
            choices=Choices(fusion=fusion, **options),
            text_system=text_system,
            word_vectors={name: Path(path) for name, path in (word_vectors or {}).items()},
        )
        self.verbose = verbose
        self._lost_options: list[str] = []  # Those of a loaded run that its folder doesn't hold.

    def fit(
        self,
        data: StrPath | None = None,
        *,
        test_data: StrPath | None = None,
        groups: StrPath | None = None,
        languages: Collection[str] = (),
        out: StrPath | None = None,
        overwrite: bool = False,
    ) -> Self:
        """Trains on a corpus, on a records folder, or, with no data, on the demo corpus."""
        if self._lost_options:
            raise PoikerasError(
                "This run can't be trained again as it was, since its folder lacks some options. "
                "Make a new AuthorProfiler with the settings in its config.json, and pass "
                f"{', '.join(self._lost_options)}."
            )
        paths = {"data": data, "test_data": test_data, "groups": groups}
        given = {name: local_path(path) for name, path in paths.items() if path}
        corpus = Corpus(**given, languages=languages)
        return self._fit(
            partial(self._train, corpus, self.recipe.choices.deadline()), out, overwrite
        )

    def predict(self, corpus: StrPath, *, languages: Collection[str] = ()) -> pd.DataFrame:
        """A row for each author, as in `predictions.csv`."""
        with progress.shown(self.verbose):
            authors = find_authors(Path(corpus), labelled=False, languages=languages)
            return scoring.ask(self._fitted().backend, authors).table()

    def evaluate(
        self, corpus: StrPath, *, languages: Collection[str] = (), groups: StrPath | None = None
    ) -> dict[str, Any]:
        """The scores of the authors that are new to the model. The others' are under `train`."""
        run, accounts = self._fitted_to_evaluate(), Path(groups) if groups else None
        with progress.shown(self.verbose):
            authors = find_authors(Path(corpus), labelled=True, languages=languages)
            return evaluate_authors(run.backend, authors, run.config, run.files, accounts)

    def _train(self, corpus: Corpus, deadline: float, _: Workspace | None) -> Run[AuthorModel]:
        choices = self.recipe.choices
        with open_source(corpus, photos=FUSIONS[choices.fusion].image) as source:
            trained = train(self.recipe, source, deadline)
        config = run_config(
            "pan",
            classes=list(trained.model.classes),
            languages=list(source.authors),
            settings=stored_options(self.recipe) | {"grouped": bool(corpus.groups)},
            data={"demo": corpus.data is None, "summary": " ".join(source.summaries.values())},
        )
        files = {
            run_folder.PREDICTIONS: format_table(trained.predictions).encode(),
            run_folder.SPLITS: format_table(trained.splits).encode(),
            run_folder.FINGERPRINTS: trained.fingerprints.to_bytes(),
        }
        return Run(trained.model, config, trained.metrics, files)

    def _report(self, run: Run[AuthorModel]) -> str:
        template = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
        return render_report(run.config, run.metrics, template)


def load(folder: StrPath, *, verbose: bool = True) -> AuthorProfiler:
    """Opens a run folder. It needs no network."""
    run: Run[AuthorModel] = Run.read(Path(folder), "pan")
    options, lost = restored_options(run.config["settings"], run.metrics)
    profiler = AuthorProfiler(**options, verbose=verbose)
    profiler._run, profiler._lost_options = run, lost
    return profiler
