from pathlib import Path

import pytest

import rrl
from rrl.agents.planning import enumerate_model, value_iteration
from rrl.skills.homomorphisms import goal_policy
from rrl.skills.rules import Skill

SAMPLES = Path(__file__).parents[1] / "samples"


@pytest.fixture(scope="session")
def reach():
    return rrl.load("grid/reach")


@pytest.fixture(scope="session")
def errands():
    return rrl.load("blocks/errands")


@pytest.fixture(scope="session")
def reach_skill():
    return Skill.load(SAMPLES / "homomorphism_v1.pl")


@pytest.fixture(scope="session")
def block_skills():
    """achieve_clear, and achieve_on, which calls it."""
    return [Skill.load(SAMPLES / name) for name in ("option_v1.pl", "option_calling_v1.pl")]


@pytest.fixture(scope="session")
def tower_facts():
    """A function that writes the facts of a tower, given its blocks from the top down."""

    def format_tower(names):
        pairs = zip(names, [*names[1:], "floor"], strict=True)
        return "".join(f"block({top}). on({top}, {below}).\n" for top, below in pairs)

    return format_tower


@pytest.fixture(scope="session")
def make_optimal_policy():
    def make_policy(domain, starts, name="policy"):
        best = value_iteration(enumerate_model(domain, starts)).policy
        return goal_policy(domain, best, starts, name)

    return make_policy
