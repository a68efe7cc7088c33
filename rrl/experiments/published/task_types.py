"""Task types: shuffled policies for three types of task are clustered by behaviour alone.

All have the same blocks domain and a single block as parameter, so signatures don't separate them.
"""

from collections.abc import Iterator
from itertools import islice, product

import numpy as np
from numpy.random import Generator

from rrl import Domain, Skill, State, load, term
from rrl.experiments import Report, Runner, at_least
from rrl.skills import basic, goals, options, rules
from rrl.skills.homomorphisms import GoalPolicy, extract, goal_policy, task_types

RUNS = 5
TYPES = ("achieve_clear", "achieve_on_floor", "achieve_covered")
SIZES = (4, 4, 4, 5)  # of each type's tasks
TEST_SIZE, TEST_PROBLEMS = 15, 20


def generate_problems(domain: Domain, kind: str, size: int, rng: Generator) -> Iterator[State]:
    while True:
        problem = domain.reset(size, int(rng.integers(1 << 31)))
        if goals.make_goal_name(domain, problem) == kind:
            yield problem


def is_solved_by(domain: Domain, skill: Skill, problem: State) -> bool:
    world = options.OptionWorld(domain, [rules.RuleOptions(domain, [skill])])
    call = term(skill.name, *goals.get_goal_parameters(domain, problem))
    return call in world.actions(problem) and world.step(problem, call).success


def cluster_policies(seed: int) -> tuple[int, float, list[Skill]]:
    """Return the cluster count, the test success rate and the skills: none for wrong clusters."""
    domain, rng = load("blocks/errands"), np.random.default_rng(seed)
    policies: list[GoalPolicy] = []
    for kind, size in rng.permutation(list(product(range(len(TYPES)), SIZES))).tolist():
        problem = next(generate_problems(domain, TYPES[kind], size, rng))
        policy, _ = basic.learn_basic(domain, [problem], int(rng.integers(1 << 31)))
        policies.append(goal_policy(domain, policy, problem, f"task_{len(policies) + 1}"))
    labels = [goals.make_goal_name(domain, policy.states[0]) for policy in policies]
    clusters = task_types(domain, policies)
    expected = sorted([i for i, label in enumerate(labels) if label == kind] for kind in TYPES)
    if clusters != expected:
        return len(clusters), 0.0, []
    skills = [extract(domain, [policies[index] for index in cluster]) for cluster in clusters]
    results = [
        is_solved_by(domain, skill, problem)
        for skill in skills
        for problem in islice(generate_problems(domain, skill.name, TEST_SIZE, rng), TEST_PROBLEMS)
    ]
    return len(clusters), float(np.mean(results)), skills


def run(runner: Runner) -> Report:
    results = runner.repeat(cluster_policies, RUNS, "mixes")
    table = [
        {
            "mix": number,
            "types found": cluster_count,
            "the true ones": "yes" if skills else "no",
            f"{TEST_SIZE}-block tasks that their skills solve": success_rate,
        }
        for number, (cluster_count, success_rate, skills) in enumerate(results, 1)
    ]
    accuracy = float(np.mean([bool(skills) for *_, skills in results]))
    claims = [at_least("share of mixes sorted into exactly the three types", accuracy, 1)]
    return Report(claims, table, files={f"{s.name}.pl": s.text for s in results[0][-1]})
