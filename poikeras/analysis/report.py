"""`report.html`: a run's scores and its model card, in one file that holds no post."""

from typing import Any

import jinja2

from poikeras.catalog import FUSIONS
from poikeras.metrics import by_subset


def render_report(config: dict[str, Any], metrics: dict[str, Any], template: str = "") -> str:
    """Another task gives a `template` of its own, which extends this one."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("poikeras", "analysis"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["percent"] = lambda share: f"{100 * share:.1f}"
    page = (
        environment.from_string(template) if template else environment.get_template("report.html")
    )
    return page.render(
        config=config,
        settings=config["settings"],
        uses=FUSIONS[config["settings"]["fusion"]],
        metrics=metrics,
        split="test" if "test" in metrics else "dev",
        by_subset=by_subset,
    )
