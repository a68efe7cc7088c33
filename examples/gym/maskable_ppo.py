"""Train sb3-contrib's MaskablePPO on a blocks domain. Needs `sb3-contrib`, which depends on torch.

python examples/gym/maskable_ppo.py [STEPS]
"""

import sys

import gymnasium
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor


def make_env():
    return Monitor(gymnasium.make("rrl.worlds.gym:rrl/blocks-stack-v0", size=4))


def print_evaluation(model, label):
    env = make_env()
    env.reset(seed=1)
    rewards, steps = evaluate_policy(model, env, 100, return_episode_rewards=True)
    print(f"{label}: solved {sum(rewards):.0f} of 100, in {sum(steps) / 100:.1f} steps on average")


if __name__ == "__main__":
    model = MaskablePPO("MlpPolicy", make_env(), gamma=0.9, n_steps=512, learning_rate=1e-3, seed=0)
    print_evaluation(model, "untrained")
    model.learn(int(sys.argv[1]) if len(sys.argv) > 1 else 15_000)
    print_evaluation(model, "trained")
