"""What every task's runs share: the interface of a task, the run folder and the estimator."""
