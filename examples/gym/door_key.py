"""Learn MiniGrid's DoorKey on 5x5 and 6x6, from facts, then test on 16x16. Needs `minigrid`.

python examples/gym/door_key.py [SEED [EPISODES]]
"""

import sys
from functools import cache
from pathlib import Path

import gymnasium
import numpy as np
from minigrid.core.actions import Actions
from minigrid.core.constants import DIR_TO_VEC, OBJECT_TO_IDX, STATE_TO_IDX
from minigrid.wrappers import FullyObsWrapper

import rrl
from rrl.worlds.gym import FactDomain


def make_env(size):
    env = FullyObsWrapper(gymnasium.make("MiniGrid-DoorKey-5x5-v0", size=size, agent_view_size=3))
    # MiniGrid's reward decays with the step count, which the facts omit, so binarise it.
    return gymnasium.wrappers.TransformReward(env, lambda reward: float(reward != 0))


@cache
def make_fact(name, *cells):
    return rrl.term(name, *(f"c{x}_{y}" for x, y in cells))


def extract_facts(observation):
    kinds, states = observation["image"][..., 0], observation["image"][..., 2]

    def find_cells(kind):
        return [(x, y) for x, y in np.argwhere(kinds == OBJECT_TO_IDX[kind]).tolist()]

    def get_neighbour(cell, direction):
        east, south = DIR_TO_VEC[direction % 4].tolist()
        return cell[0] + east, cell[1] + south

    all_cells, walls = list(np.ndindex(kinds.shape)), set(find_cells("wall"))
    for cell in all_cells:
        yield make_fact("cell", cell)
        for other in () if cell in walls else (get_neighbour(cell, turn) for turn in range(4)):
            if other not in walls:
                yield make_fact("way", cell, other)
    yield from (make_fact("exit", cell) for cell in find_cells("goal"))
    (agent,) = find_cells("agent")
    yield make_fact("at", agent)
    for name, turn in ("ahead", 0), ("on_left", -1), ("on_right", 1):
        yield make_fact(name, get_neighbour(agent, int(observation["direction"]) + turn))
    yield from [make_fact("key", cell) for cell in find_cells("key")] or [make_fact("carrying")]
    yield from (
        make_fact("shut", c) for c in find_cells("door") if states[c] != STATE_TO_IDX["open"]
    )


def make_domain():
    source = Path(__file__).with_suffix(".pl").read_text()
    return FactDomain(
        source, make_env, extract_facts, Actions.__members__, name="door_key", deterministic=True
    )


def is_solved(policy, size, seed):
    """Run an episode in a plain Gymnasium loop, within the environment's own step limit."""
    env = make_env(size)
    (observation, _), visited = env.reset(seed=seed), set()
    while (state := policy.domain.observe(observation)) not in visited:  # else it cycles
        visited.add(state)
        action = policy.act(state)
        observation, reward, terminated, truncated, _ = env.step(Actions[action.name])
        if terminated or truncated:
            return reward > 0
    return False


def main(seed=0, episodes=100):
    agent = rrl.RelationalQLearning(make_domain(), seed=seed).learn(sizes=[5, 6])
    policy = agent.policy
    print(*(rule.text for rule in policy.rules), sep="\n")
    solved = sum(is_solved(policy, 16, index) for index in range(episodes))
    print(f"16x16: solved {solved} of {episodes}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
