"""The general reach-door policy of Rajendran and Huber: its extraction and generalisation."""

from functools import partial

import numpy as np

from rrl import Domain, Skill, State, load, term
from rrl.agents.planning import enumerate_model, optimal_steps
from rrl.core.paths import get_resource_directory
from rrl.experiments import Report, Runner, at_least, at_most
from rrl.reporting import coverage, figures
from rrl.skills import basic, rules
from rrl.skills.homomorphisms import GoalPolicy, goal_policy, violations
from rrl.skills.homomorphisms.general import DEFAULT_EPSILON
from rrl.skills.homomorphisms.policies import compute_goal_values, enumerate_task
from rrl.storage.files import read_text
from rrl.worlds.grid import GridMap, enumerate_agent_poses

TASKS = [("training1", "door1"), ("training1", "door2"), ("training1", "door3")]
TASKS += [("training2", "door1"), ("training2", "door2")]
UNSEEN_MAPS = 20


def load_builtin_map(name: str) -> GridMap:
    path = get_resource_directory("domains") / "grid" / "maps" / f"{name}.map"
    return GridMap(read_text(path), path)


def list_initial_states(domain: Domain, problem: State) -> list[State]:
    return [state for state in enumerate_agent_poses(problem) if domain.actions(state)]


def learn_basic_policy(seed: int, index: int) -> tuple[GoalPolicy, int]:
    """Solve `TASKS[index]` by Q-learning. Return the policy and the number of training steps."""
    domain, (name, door) = load("grid/reach"), TASKS[index]
    states = list_initial_states(domain, load_builtin_map(name).problem(domain, door))
    policy, steps = basic.learn_basic(domain, states, seed * len(TASKS) + index)
    return goal_policy(domain, policy, states, f"{name}_{door}"), steps


def learn_basic_policies(runner: Runner) -> tuple[list[GoalPolicy], int]:
    work = partial(learn_basic_policy, runner.seed)
    results = runner.map(work, range(len(TASKS)), "basic policies")
    return [policy for policy, _ in results], sum(steps for _, steps in results)


def evaluate_on_unseen_map(skill: Skill, seed: int) -> dict[str, float]:
    """Evaluate the option exactly on a random map of four rooms."""
    domain = load("grid/reach")
    problem = domain.reset(size=4, seed=seed)
    door = domain.query(problem, "target(Door)")[0]["Door"]
    mdp, goals = enumerate_task(domain, list_initial_states(domain, problem))
    option, call = rules.RuleOptions(domain, [skill]), term(skill.name, door)
    actions = [option.select_action(call, state) for state in mdp.states]
    covered = np.array([action is not None for action in actions])
    rows = zip(mdp.row_actions, mdp.row_states, strict=True)
    weights = np.array([action == actions[index] for action, index in rows], float)
    chain = GoalPolicy(domain, mdp, weights, goals).chain
    success = compute_goal_values(chain, goals, 1.0)
    # Expected steps, conditional on success: an early failure must not count as a short path.
    steps, mass = np.zeros(len(goals)), success * ~goals
    while mass.max() > 1e-9:
        steps, mass = steps + mass, chain @ mass
    min_steps = optimal_steps(enumerate_model(domain, mdp.states))
    room_query = f"part_of({door}, _Room), in_room(_Room)"
    in_room = np.array([bool(domain.query(state, room_query, 1)) for state in mdp.states]) & ~goals
    solvable = covered & (success > 0)
    return {
        "reached": success[covered].mean(),
        "nearly sure": (success[covered] >= 0.9).mean(),
        "steps": (steps[solvable] / success[solvable]).sum() / min_steps[solvable].sum(),
        "room": covered[in_room].mean(),
    }


def evaluate_general_policy(runner: Runner, policies: list[GoalPolicy], skill: Skill) -> Report:
    domain = policies[0].world
    violation_count = sum(len(violations(domain, skill, policy)) for policy in policies)
    maps = runner.repeat(partial(evaluate_on_unseen_map, skill), UNSEEN_MAPS, "unseen maps")
    metrics = {key: [row[key] for row in maps] for key in maps[0]}
    reached, reliable = (float(np.mean(metrics[key])) for key in ("reached", "nearly sure"))
    steps, room = max(metrics["steps"]), min(metrics["room"])
    claims = [
        at_most(f"states that fail the checker at epsilon {DEFAULT_EPSILON}", violation_count, 0),
        at_least("unseen maps: chance of the goal from a claimed state", reached, 0.95),
        at_least("unseen maps: claimed states where that chance is 0.9 or more", reliable, 0.95),
        at_most("unseen maps: steps over the optimum, on the worst map", steps, 1.5),
        at_least("unseen maps: share of the goal's rooms claimed, on the worst map", room, 0.5),
    ]
    problems = {policy.name.replace("_", ", "): policy.states[0] for policy in policies}
    problems["an unseen map"] = domain.reset(size=4, seed=runner.generate_seeds(UNSEEN_MAPS)[0])
    image = figures.render_figure(coverage.draw_coverage(domain, skill, problems))
    return Report(claims, files={"reach.pl": skill.text, "coverage.png": image})
