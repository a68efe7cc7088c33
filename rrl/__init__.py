"""Relational reinforcement learning in Python and SWI-Prolog."""

lazy from rrl.agents.registry import load_policy, make_learner
lazy from rrl.agents.relational.learner import RelationalQLearning
lazy from rrl.evaluation.checking import check
lazy from rrl.evaluation.evaluating import evaluate
lazy from rrl.evaluation.solving import solve
lazy from rrl.evaluation.validation import validate
lazy from rrl.experiments.sweeps.sweeping import sweep
lazy from rrl.ilp.cases import Case
lazy from rrl.ilp.datasets import read_dataset
lazy from rrl.ilp.estimators import (
    BoostedClassifier,
    BoostedRegressor,
    TreeClassifier,
    TreeRegressor,
)
lazy from rrl.logic.errors import IllegalActionError, RrlError
lazy from rrl.logic.state import State
lazy from rrl.logic.terms import Term, term
lazy from rrl.policies.q_tree import read_q_tree
lazy from rrl.policies.rule_policy import RulePolicy
lazy from rrl.reporting.figures import plot_learning_curve
lazy from rrl.reporting.policy_diagram import draw_policy
lazy from rrl.reporting.tensorboard import TensorBoard
lazy from rrl.reporting.tree_diagram import draw_tree
lazy from rrl.skills.memory import SkillMemory
lazy from rrl.skills.reuse import with_skills
lazy from rrl.skills.rules import Skill
lazy from rrl.storage.checkpoints import Checkpoint
lazy from rrl.transfer.domain_mapping import DomainMapping
lazy from rrl.transfer.mapping import TaskMapping
lazy from rrl.worlds.domain import Domain
lazy from rrl.worlds.loading import load

__version__ = "0.1.0"
__all__ = [
    "BoostedClassifier",
    "BoostedRegressor",
    "Case",
    "Checkpoint",
    "Domain",
    "DomainMapping",
    "IllegalActionError",
    "RelationalQLearning",
    "RrlError",
    "RulePolicy",
    "Skill",
    "SkillMemory",
    "State",
    "TaskMapping",
    "TensorBoard",
    "Term",
    "TreeClassifier",
    "TreeRegressor",
    "check",
    "draw_policy",
    "draw_tree",
    "evaluate",
    "load",
    "load_policy",
    "make_learner",
    "plot_learning_curve",
    "read_dataset",
    "read_q_tree",
    "solve",
    "sweep",
    "term",
    "validate",
    "with_skills",
]
