"""Episodes until plain TG's policy is optimal on 3 to 5 blocks, for each seed.

python benchmarks/tg.py [--seeds 10] [--tasks stack unstack on] [--learner tg] [--episodes 3200]
"""

import argparse

from rrl.experiments.published.regressors import (
    EVALUATION_EPISODES,
    TASKS,
    run_learner,
    summarise_runs,
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--learner", default="tg")
    parser.add_argument("--episodes", type=int, default=EVALUATION_EPISODES[-1])
    args = parser.parse_args()
    for task in args.tasks:
        runs = []
        for seed in range(args.seeds):
            runs.append(run_learner(args.learner, task, args.episodes, seed))
            episodes, _, score = runs[-1][-1]
            print(f"{task}, seed {seed}: {score:.0%} optimal after {episodes} episodes", flush=True)
        print(summarise_runs(args.learner, task, runs))
