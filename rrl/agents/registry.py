"""Learners by name, and policy loaders by file format. Each module is imported on first use."""

import inspect
import re
from functools import partial
from pkgutil import resolve_name
from typing import Any

from rrl.core.interfaces import Policy
from rrl.core.learner import Learner
from rrl.core.paths import PathLike
from rrl.logic.errors import RrlError
from rrl.policies.rule_policy import RulePolicy
from rrl.storage.files import read_text
from rrl.worlds.domain import Domain
lazy from rrl.core.hyperparameters import check_hyperparameter

DEFAULT_LEARNER = "relational"

# Each is called as `constructor(world, seed=0, **hyperparameters)`. The values are strings because
# a table of lazy imports would import them all, and `rrl.skills` is a higher layer.
LEARNERS = {
    "relational": "rrl.agents.relational.learner:RelationalQLearning",
    "tg": "rrl.agents.tg:TG",
    "rib": "rrl.agents.regressors:RIB",
    "kbr": "rrl.agents.regressors:KBR",
    "boosted": "rrl.agents.regressors:BoostedFittedQ",
    "q": "rrl.agents.td:QLearning",
    "sarsa": "rrl.agents.td:Sarsa",
    "dyna-q": "rrl.agents.dyna:DynaQ",
    "r-max": "rrl.agents.rmax:RMax",
    "fitted-q": "rrl.agents.fitted_q:FittedQ",
    "value-iteration": "rrl.agents.planner:ValueIteration",
    "policy-iteration": "rrl.agents.planner:PolicyIteration",
    "cmac": "rrl.agents.td:make_cmac_sarsa",
    "network": "rrl.agents.td:make_network_sarsa",
    "instances": "rrl.agents.td:make_instance_sarsa",
    "team": "rrl.agents.team:Team",
    "hsmq": "rrl.skills.hierarchy:Hsmq",
}

# For JSON files that begin `{"format": NAME`. Each is called as `load(path, world)`.
_POLICY_LOADERS = {
    "rrl-values": "rrl.values.storage:load_greedy_policy",
    "rrl-hierarchy": "rrl.skills.hierarchy:load_hierarchical_policy",
}
_FORMAT_PATTERN = re.compile(r'\s*\{\s*"format"\s*:\s*"([^"]*)"')


def make_learner(name: str, world: Any, seed: int = 0, **hyperparameters: Any) -> Learner:
    """Create the learner of `rrl train --learner NAME`.

    All hyperparameters are validated here, including those of a Q-function that is built later.
    """
    if name not in LEARNERS:
        raise RrlError(f"unknown learner {name!r}; valid learners: {', '.join(LEARNERS)}")
    constructor = resolve_name(LEARNERS[name])
    types = _get_hyperparameter_types(constructor) if hyperparameters else {}
    for key, value in hyperparameters.items():
        if key not in types:
            valid_keys = ", ".join(sorted(types)) or "none"
            raise RrlError(f"{name} has no hyperparameter {key!r}; valid names: {valid_keys}")
        check_hyperparameter(key, value, types[key])
    return constructor(world, seed=seed, **hyperparameters)


def get_hyperparameter_names(name: str) -> list[str]:
    """Return the keywords that the learner called `name` accepts."""
    return sorted(_get_hyperparameter_types(resolve_name(LEARNERS[name])))


def get_hyperparameter_types(name: str) -> dict[str, Any]:
    """Map each keyword that the learner called `name` accepts to its annotation."""
    return _get_hyperparameter_types(resolve_name(LEARNERS[name]))


def _get_hyperparameter_types(constructor: Any) -> dict[str, Any]:
    """Collect the annotations of optional parameters, following `**kwargs` to their receivers.

    Those are the base classes, and then the class named by a `delegate` attribute.
    """
    if isinstance(constructor, partial):
        constructor = constructor.func
    delegate = getattr(constructor, "delegate", None)
    types: dict[str, Any] = {}
    for base in getattr(constructor, "__mro__", [constructor]):
        parameters = inspect.signature(base).parameters.values()
        for parameter in parameters:
            if parameter.default is not parameter.empty:
                is_annotated = parameter.annotation is not parameter.empty
                types.setdefault(parameter.name, parameter.annotation if is_annotated else Any)
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
            break
    types = (_get_hyperparameter_types(delegate) if delegate else {}) | types
    return {key: types[key] for key in types if key not in ("seed", "background")}


def load_policy(path: PathLike, world: Any = None) -> Policy:
    """Load any learner's saved policy, as data. Without `world`, it can only be displayed."""
    text = read_text(path)
    if not (match := _FORMAT_PATTERN.match(text)):
        if world is not None and not isinstance(world, Domain):
            raise RrlError("rules can act only in a Prolog or PDDL domain", path)
        return RulePolicy(text, world, str(path))
    if match[1] not in _POLICY_LOADERS:
        raise RrlError(f"this is not a policy: its format is {match[1]}", path)
    return resolve_name(_POLICY_LOADERS[match[1]])(path, world)
