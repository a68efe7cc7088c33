"""The published experiments by name. Each module has `run(runner) -> Report`."""

from difflib import get_close_matches
from importlib import import_module

from rrl.experiments import Report, Runner
from rrl.logic.errors import RrlError

# name: description. The module in rrl.experiments.published has the name, with _ for -.
EXPERIMENTS = {
    "abstraction": "Five abstraction operators reduce the gold-mine world",
    "communication": "Relational learners learn whom to ask",
    "navigation": "HSMQ against flat Q-learning in reactive navigation",
    "cleaning": "A general reach-door policy speeds up a cleaning task",
    "regressors": "TG, RIB, KBR, boosted fitted Q and the default on blocks",
    "task-types": "A shuffled mix of policies is clustered by task type",
    "relational-options": "Options from 5 blocks speed up a task of 10",
    "mapping-choice": "Hard and soft choices among Keepaway's inter-task maps",
    "instance-transfer": "Samples of other rivers help fitted Q iteration",
    "master": "MASTER finds the mapping between 2D and 3D Mountain Car",
    "portable-options": "Agent-space options transfer to new Lightworlds",
    "keepaway": "Keepaway transfer from 3 v 2 to 4 v 3, with a negative-transfer guard",
    "keepaway-full": "The same, with all seven source sizes",
    "rule-transfer": "Rules from Knight's Joust advise a Keepaway learner",
    "macros": "Relational macros transfer from 2-on-1 BreakAway to larger teams",
}


def reproduce(name: str, seed: int = 0, *, jobs: int = -1, runs: int | None = None) -> Report:
    """Rerun an experiment. `runs` replaces its published number of runs."""
    if name not in EXPERIMENTS:
        matches = get_close_matches(name, EXPERIMENTS, 1)
        hint = f"did you mean {matches[0]}?" if matches else f"choose from {', '.join(EXPERIMENTS)}"
        raise RrlError(f"there is no experiment named {name}; {hint}")
    module = import_module(f"rrl.experiments.published.{name.replace('-', '_')}")
    return module.run(Runner(seed, jobs, runs))
