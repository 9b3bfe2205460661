"""What the verbs call for posts."""

from poikeras.config.posts import PostConfig, older_options
from poikeras.runs.task import Task, deferred

TASK = Task(
    name="poi",
    config_class=PostConfig,
    signature_input="text",
    write_demo=deferred("poikeras.data.demo:write_demo"),
    write_records=deferred("poikeras.posts.records:write_records"),
    train=deferred("poikeras.posts.training:train_run"),
    print_training=deferred("poikeras.posts.evaluation:print_training"),
    older_options=older_options,
    read_queries=deferred("poikeras.posts.queries:read_queries"),
    one_query=deferred("poikeras.posts.queries:one_query"),
    shares=deferred("poikeras.posts.queries:shares"),
    evaluate=deferred("poikeras.posts.evaluation:reports_by_split"),
    print_evaluation=deferred("poikeras.posts.evaluation:print_evaluation"),
    compare=deferred("poikeras.posts.compare:compare"),
    tune=deferred("poikeras.posts.tune:tune"),
    explain=deferred("poikeras.posts.queries:explain_post"),
    review=deferred("poikeras.posts.review:review_posts"),
)
