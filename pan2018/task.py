"""What the verbs call for authors."""

from pathlib import Path

from pan2018.presets import AuthorConfig
from pan2018.stored_options import older_options
from poikeras.runs.task import Task, deferred, refused

TASK = Task(
    name="pan",
    config_class=AuthorConfig,
    signature_input="author",
    report_template=Path(__file__).with_name("report.html").read_text(encoding="utf-8"),
    has_share_groups=True,
    write_demo=deferred("pan2018.demo:write_demo"),
    write_records=deferred("pan2018.records:write_corpus"),
    train=deferred("pan2018.training:train_run"),
    print_training=deferred("pan2018.evaluation:print_training"),
    older_options=older_options,
    read_queries=deferred("pan2018.queries:read_queries"),
    one_query=deferred("pan2018.queries:one_query"),
    shares=deferred("pan2018.queries:shares"),
    evaluate=deferred("pan2018.evaluation:evaluate_authors"),
    print_evaluation=deferred("pan2018.evaluation:print_evaluation"),
    compare=deferred("pan2018.compare:compare"),
    tune=refused("`tune` is for posts. `fit --task pan` makes its own choices."),
    explain=refused("`explain` is for posts, and this is a run of the task pan."),
    review=refused("`review` lists posts, and this run classifies authors."),
)
