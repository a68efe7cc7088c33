"""The planners and learners on Gymnasium's toy text tasks and MountainCar. Nothing is timed.

    python benchmarks/gymnasium_tasks.py [toy] [dyna] [car] [--seeds 5]

A score is the greedy policy's exact return, from 0 for the random policy to 1 for the optimal one.
"""

import argparse

import numpy as np

import rrl
from rrl.agents.planning import enumerate_model, policy_iteration, policy_values, value_iteration
from rrl.agents.registry import make_learner
from rrl.core.episodes import run_episode
from rrl.core.exploration import Uniform
from rrl.worlds.gym import from_gymnasium

STEP_BUDGETS = {"FrozenLake-v1": 150_000, "CliffWalking-v1": 30_000, "Taxi-v4": 150_000}
TABULAR_LEARNERS = {  # learner, fraction of the step budget, hyperparameters
    "q": ("q", 1, {}),
    "sarsa": ("sarsa", 1, {}),
    "q(0.5)": ("q", 1, {"trace_decay": 0.5}),
    "sarsa(0.5)": ("sarsa", 1, {"trace_decay": 0.5}),
    "dyna-q": ("dyna-q", 0.5, {}),
    "r-max": ("r-max", 0.5, {}),
    "fitted-q": ("fitted-q", 1, {}),
}


class Task:
    def __init__(self, name):
        self.world = rrl.load(f"gym:{name}")
        self.mdp = enumerate_model(self.world, self.world.starts)
        self.solution = value_iteration(self.mdp)
        self.random_value, self.optimal_value = (
            self.compute_value(Uniform()),
            self.compute_value(self.solution.policy),
        )

    def compute_value(self, policy):
        return policy_values(self.mdp, policy)[: len(self.world.starts)].mean()

    def compute_score(self, policy):
        return (self.compute_value(policy) - self.random_value) / (
            self.optimal_value - self.random_value
        )


def run_tabular(seeds):
    for name, budget in STEP_BUDGETS.items():
        task = Task(name)
        max_difference = np.abs(task.solution.values - policy_iteration(task.mdp).values).max()
        print(
            f"{name}: optimal {task.optimal_value:.4f}, random {task.random_value:.4f}; "
            f"planners {max_difference:.0e} apart"
        )
        for label, (learner_name, budget_fraction, hyperparameters) in TABULAR_LEARNERS.items():
            if learner_name == "r-max":  # one sample suffices in a deterministic environment
                hyperparameters = {"known_after": 100 if "Frozen" in name else 1}
            agents = (
                make_learner(learner_name, task.world, seed, **hyperparameters) for seed in seeds
            )
            policies = [agent.learn(steps=budget * budget_fraction).policy for agent in agents]
            scores, values = (
                list(map(task.compute_score, policies)),
                list(map(task.compute_value, policies)),
            )
            print(f"  {label}: worst score {min(scores):.3f}, mean return {np.mean(values):.3f}")


def run_dyna(seeds):
    task = Task("Taxi-v4")

    def count_steps_to_threshold(learner_name, seed, **hyperparameters):
        agent = make_learner(learner_name, task.world, seed, **hyperparameters)
        while task.compute_score(agent.policy) < 0.95 and agent.steps < 500_000:
            agent.learn(steps=1000)
        return agent.steps

    for learner_name in "q", "dyna-q":
        for hyperparameters in {}, {"step_size": 1.0}, {"step_size": 1.0, "epsilon": 0.0}:
            steps = np.mean(
                [count_steps_to_threshold(learner_name, seed, **hyperparameters) for seed in seeds]
            )
            print(
                f"Taxi-v4, {learner_name} {hyperparameters}: {steps:,.0f} steps to a score of 0.95"
            )


def run_mountain_car(seeds):
    world = from_gymnasium("MountainCar-v0", success=lambda reward: True)
    for learner_name in "cmac", "network", "instances":
        returns, solved = [], []
        for seed in seeds:
            agent = make_learner(learner_name, world, seed).learn(episodes=500)
            initial_states = (world.reset(seed=2**31 + test) for test in range(100))
            tests = [run_episode(world, agent.policy, state, agent.rng) for state in initial_states]
            returns.append(np.mean([test.total_reward for test in tests]))
            solved.append(np.mean([test.success for test in tests]))
        print(
            f"MountainCar, {learner_name}: return {np.mean(returns):.1f} "
            f"(worst seed {min(returns):.1f}),"
            f" goal reached {np.mean(solved):.1%} (worst seed {min(solved):.0%})"
        )


def main():
    parts = {"toy": run_tabular, "dyna": run_dyna, "car": run_mountain_car}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    for part in args.parts:
        parts[part](range(args.seeds))


if __name__ == "__main__":
    main()
