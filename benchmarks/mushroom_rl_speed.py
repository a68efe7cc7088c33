"""Learning steps per CPU second, compared with MushroomRL's, in the same Gymnasium environments.

pip install mushroom-rl    # in a separate virtual environment, with rrl
python benchmarks/mushroom_rl_speed.py
"""

import argparse
import time

import gymnasium
import numpy as np
from mushroom_rl.algorithms.value import QLearning, SARSALambdaContinuous
from mushroom_rl.approximators.parametric import LinearApproximator
from mushroom_rl.core import Core, Environment, MDPInfo
from mushroom_rl.features import Features
from mushroom_rl.features.tiles import Tiles
from mushroom_rl.policy import EpsGreedy
from mushroom_rl.utils import spaces
from mushroom_rl.utils.parameters import Parameter

import rrl
from rrl.agents.registry import make_learner

STEP_SIZE, TILINGS, TILES, TRACE_DECAY = 0.2, 8, 8, 0.9


class GymnasiumAdapter(Environment):
    """MushroomRL's own adapter is for the older `gym` package."""

    def __init__(self, name):
        self.env = env = gymnasium.make(name)
        observations = env.observation_space
        space = (
            spaces.Discrete(observations.n)
            if observations.shape == ()
            else spaces.Box(observations.low, observations.high)
        )
        horizon = env.spec.max_episode_steps
        super().__init__(MDPInfo(space, spaces.Discrete(env.action_space.n), 0.99, horizon))
        env.reset(seed=0)

    def reset(self, state=None):
        return np.atleast_1d(self.env.reset()[0])

    def step(self, action):
        observation, reward, terminated, _, info = self.env.step(int(action[0]))
        return np.atleast_1d(observation), reward, terminated, info


def train_mushroom_rl(name, use_tile_coding, steps):
    world = GymnasiumAdapter(name)
    if use_tile_coding:
        space, actions = world.info.observation_space, world.info.action_space.n
        features = Features(tilings=Tiles.generate(TILINGS, [TILES] * 2, space.low, space.high))
        shape = {"input_shape": (features.size,), "output_shape": (actions,), "n_actions": actions}
        policy, learning_rate = EpsGreedy(Parameter(0.01)), Parameter(STEP_SIZE / TILINGS)
        agent = SARSALambdaContinuous(
            world.info, policy, LinearApproximator, learning_rate, TRACE_DECAY, features, shape
        )
    else:
        agent = QLearning(world.info, EpsGreedy(Parameter(0.1)), Parameter(STEP_SIZE))
    Core(agent, world).learn(n_steps=steps, n_steps_per_fit=1, quiet=True)
    return steps


def train_rrl(name, use_tile_coding, steps):
    learner = make_learner(
        "cmac" if use_tile_coding else "q", rrl.load(f"gym:{name}"), step_size=STEP_SIZE
    )
    return learner.learn(steps=steps).steps


def measure_speed(learn, *task, steps):
    learn(*task, 200)  # imports and compilation
    start_time = time.process_time()
    return learn(*task, steps) / (time.process_time() - start_time)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=50_000)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    for task in ("Taxi-v4", False), ("FrozenLake-v1", False), ("MountainCar-v0", True):
        repeats = range(args.repeats)
        runs = [
            [
                measure_speed(train, *task, steps=args.steps)
                for train in (train_rrl, train_mushroom_rl)
            ]
            for _ in repeats
        ]
        rrl_speed, peer_speed = np.median(runs, axis=0)
        method = "SARSA(0.9), CMAC" if task[1] else "Q-learning, table"
        print(
            f"{task[0]}, {method}: rrl {rrl_speed:,.0f}, "
            f"MushroomRL {peer_speed:,.0f}, {rrl_speed / peer_speed:.1f}x"
        )


if __name__ == "__main__":
    main()
