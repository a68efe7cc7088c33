"""Simulated hours of 4 v 3 Keepaway, learning included, per CPU second.

python benchmarks/soccer_speed.py
"""

import time

from rrl.experiments.published.soccer import CYCLES_PER_HOUR, SoccerHyperparameters
from rrl.worlds.soccer import Keepaway

HOURS = 10


def main() -> None:
    game = Keepaway(4, 3, side=25)
    SoccerHyperparameters().make_sarsa(game, 0).learn(episodes=2)  # load the kernels
    for seed in range(3):
        start_time = time.process_time()
        agent = SoccerHyperparameters().make_sarsa(game, seed).learn(steps=HOURS * CYCLES_PER_HOUR)
        speed = agent.steps / CYCLES_PER_HOUR / (time.process_time() - start_time)
        print(f"seed {seed}: {speed:.2f} simulated hours per CPU second")


if __name__ == "__main__":
    main()
