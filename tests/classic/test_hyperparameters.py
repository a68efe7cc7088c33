"""Every registered learner reports an invalid hyperparameter with its key, value and range."""

import re

import pytest

import rrl
from rrl.agents.registry import LEARNERS, get_hyperparameter_names, make_learner
from rrl.agents.td import QLearning
from rrl.values.cmac import Cmac
from rrl.values.instances import Instances
from rrl.values.network import Network
from rrl.values.table import Table

PROBABILITY, POSITIVE_INTEGER = "a number from 0 to 1", "an integer of at least 1"
TRAIN = "train", "blocks/on", "--out", "policy", "--learner"
OUT_OF_RANGE = [
    ("relational", "exploration", "greedy", "epsilon or boltzmann"),
    ("tg", "memory", 1, "an integer of at least 2"),
    ("tg", "revise", "no", "true or false"),
    ("rib", "capacity", 1, "an integer of at least 2"),
    ("kbr", "width", 0, "a finite number above 0"),
    ("boosted", "trees", 0, POSITIVE_INTEGER),
    ("boosted", "pace", 2, PROBABILITY),
    ("q", "q", "forest", "table or cmac or network or instances"),
    ("q", "exploration", "boltzmann", "a Policy or null"),
    ("sarsa", "step_size", 0, "a finite number above 0"),
    ("dyna-q", "planning_steps", 2.5, "an integer of at least 0"),
    ("r-max", "known_after", 0, POSITIVE_INTEGER),
    ("fitted-q", "iterations", 0, POSITIVE_INTEGER),
    ("value-iteration", "limit", 0, POSITIVE_INTEGER),
    ("policy-iteration", "limit", -1, POSITIVE_INTEGER),
    ("cmac", "epsilon", 2, PROBABILITY),
    ("network", "trace_decay", -1, PROBABILITY),
    ("instances", "epsilon", -0.5, PROBABILITY),
    ("team", "significance", 0, "a number above 0 and at most 1"),
    ("hsmq", "epsilon", 2, "from 0 to 1"),
]


def test_every_learner_has_an_out_of_range_case():
    assert {case[0] for case in OUT_OF_RANGE} == set(LEARNERS)


@pytest.mark.parametrize(("name", "key", "value", "valid_range"), OUT_OF_RANGE)
def test_error_names_the_key_value_and_range(command, blocks_on, name, key, value, valid_range):
    with pytest.raises(rrl.RrlError, match=f"{key} .*{valid_range}.*, not '?{value}'?$") as error:
        make_learner(name, blocks_on, **{key: value})
    result = command(*TRAIN, name, "--set", f"{key}={value}")
    assert result.status != 0
    assert str(error.value) in result.err


@pytest.mark.parametrize("name", LEARNERS)
def test_every_hyperparameter_rejects_a_value_of_the_wrong_type(blocks_on, name):
    assert get_hyperparameter_names(name)
    for key in get_hyperparameter_names(name):
        with pytest.raises(rrl.RrlError, match=rf"{key} must be .+, not \[1\]$"):
            make_learner(name, blocks_on, **{key: [1]})


@pytest.mark.parametrize("name", LEARNERS)
def test_unknown_key_lists_the_valid_keys(command, blocks_on, name):
    expected = f"no hyperparameter 'rate'; valid names: {', '.join(get_hyperparameter_names(name))}"
    with pytest.raises(rrl.RrlError, match=f"{expected}$"):
        make_learner(name, blocks_on, rate=1)
    assert expected in command(*TRAIN, name, "--set", "rate=1").err


def test_hyperparameter_names_include_those_of_base_classes_and_delegates():
    assert get_hyperparameter_names("r-max") == ["known_after", "max_reward"]
    assert {"trace_decay", "epsilon"} < set(get_hyperparameter_names("cmac"))
    assert {"epsilon", "noise", "capacity"} < set(get_hyperparameter_names("kbr"))
    assert get_hyperparameter_names("team") == get_hyperparameter_names("tg")


def test_unknown_learner_lists_the_valid_learners(blocks_on):
    with pytest.raises(rrl.RrlError, match=f"'forest'; valid learners: {', '.join(LEARNERS)}$"):
        make_learner("forest", blocks_on)


@pytest.mark.parametrize(
    ("constructor", "key", "value"),
    [
        (QLearning, "epsilon", 2),
        (QLearning, "q", "forest"),
        (lambda _, **kwargs: Table(**kwargs), "step_size", 0),
        (Cmac, "tilings", 1025),
        (Cmac, "tiles", 0),
        (Cmac, "tiles", [4, 4]),
        (Network, "hidden", 0),
        (Instances, "radius", -1),
    ],
)
def test_constructors_validate_their_arguments(blocks_on, constructor, key, value):
    with pytest.raises(rrl.RrlError, match=f"{key} must be .+, not {re.escape(repr(value))}$"):
        constructor(blocks_on, **{key: value})
