"""The Keepaway experiment with every source training length of Ponsen et al., Table 2."""

from rrl.experiments import Report, Runner
from rrl.experiments.published import keepaway


def run(runner: Runner) -> Report:
    return keepaway.run(runner, source_lengths=(10, 50, 100, 250, 500, 1000, 3000))
