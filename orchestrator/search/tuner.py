"""Runs a search's trials with Ray Tune."""

import os
import tempfile
from collections.abc import Callable, Sequence
from typing import Any
from unittest import mock

from ray import tune
from ray.tune.experiment import Trial as TuneTrial

from orchestrator.cluster import RETRIES, Cluster, failure
from orchestrator.search.plan import SearchPlan, Trial
from orchestrator.search.searcher import JointSearcher
from orchestrator.search.trial import TrialRunner
from orchestrator.versions import NUMERICAL_LIBRARIES, installed

TUNE_ENVIRONMENT = {
    # With its own handler, Tune returns from Ctrl-C as if the search had finished.
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",
}


class _StopAtFailure(tune.Callback):
    """Tune reports a trial as failed once its retries are spent, and would then go on without it."""

    def on_trial_error(self, iteration: int, trials: list[TuneTrial], trial: TuneTrial, **info: Any) -> None:
        name = f"Trial {trial.config['number']} of {trial.config['label']}"
        raise failure(name, trial.get_pickled_error() or RuntimeError("its worker was lost"))


def run_trials(
    cluster: Cluster,
    plan: SearchPlan,
    seed: int,
    recorded: Sequence[Trial],
    on_trial: Callable[[Trial], None],
) -> None:
    """Run the trials that are not in `recorded`, and hand each to `on_trial` as it ends."""
    remaining = plan.trials * len(plan.studies) - len(recorded)
    if not remaining:
        return
    runner = tune.with_parameters(
        TrialRunner,
        objectives={study.label: study.objective for study in plan.studies},
        libraries=installed(NUMERICAL_LIBRARIES),
    )
    needs = {"cpu": 1, "memory": min(plan.memory, cluster.memory_per_cpu)}
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, TUNE_ENVIRONMENT):
        tune.Tuner(
            tune.with_resources(runner, needs),
            tune_config=tune.TuneConfig(
                search_alg=JointSearcher(plan, seed, recorded, on_trial),
                num_samples=remaining,
                max_concurrent_trials=cluster.limit or plan.concurrent * len(plan.studies),
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(
                name="search",
                storage_path=folder,
                verbose=0,
                callbacks=[_StopAtFailure()],
                failure_config=tune.FailureConfig(max_failures=RETRIES),
            ),
        ).fit()
