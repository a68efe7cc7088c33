"""Time the extraction of a general policy from 20 policies of at least 2,000 states each.

python benchmarks/skills_scale.py
"""

import time
from itertools import count

import rrl
from rrl.agents.planning import enumerate_model, value_iteration
from rrl.skills.homomorphisms import extract, goal_policy, violations
from rrl.worlds.grid import enumerate_agent_poses

POLICY_COUNT, MIN_STATES, ROOM_COUNT = 20, 2000, 16


def main() -> None:
    domain, policies = rrl.load("grid/reach"), []
    for seed in count():
        starts = enumerate_agent_poses(domain.reset(ROOM_COUNT, seed))
        if MIN_STATES <= len(starts) <= 1.15 * MIN_STATES:
            starts = [state for state in starts if domain.actions(state)]
            optimal_policy = value_iteration(enumerate_model(domain, starts)).policy
            policies.append(goal_policy(domain, optimal_policy, starts, f"map{seed}"))
        if len(policies) == POLICY_COUNT:
            break
    wall_seconds, cpu_seconds = time.perf_counter(), time.process_time()
    skill = extract(domain, policies, "reach")
    wall_seconds, cpu_seconds = (
        time.perf_counter() - wall_seconds,
        time.process_time() - cpu_seconds,
    )
    state_count = sum(len(policy.states) for policy in policies)
    print(
        f"{POLICY_COUNT} policies, {state_count:,} states: "
        f"{wall_seconds:.1f} s ({cpu_seconds:.1f} s of CPU)"
    )
    violation_count = len(violations(domain, skill, policies[0]))
    print(f"Coverage: {skill.trained_on['claimed']:.0%}; violations in policy 1: {violation_count}")


if __name__ == "__main__":
    main()
