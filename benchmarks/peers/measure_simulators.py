"""Measure a peer simulator: measure_simulators.py NAME SECONDS BLOCKS...

A step lists the legal moves and applies a random one. pymimir is timed on a walk that it has
already taken, so that its caches are as warm as rrl's.
"""

import json
import random
import sys
import tempfile
import time
from pathlib import Path

DOMAIN = """(define (domain blocks)
  (:requirements :strips :typing :equality :negative-preconditions)
  (:types block)
  (:predicates (on ?x - block ?y - block) (onfloor ?x - block) (clear ?x - block))
  (:action shift :parameters (?x - block ?from - block ?to - block)
    :precondition (and (clear ?x) (on ?x ?from) (clear ?to) (not (= ?x ?to)))
    :effect (and (on ?x ?to) (clear ?from) (not (on ?x ?from)) (not (clear ?to))))
  (:action unstack :parameters (?x - block ?from - block)
    :precondition (and (clear ?x) (on ?x ?from))
    :effect (and (onfloor ?x) (clear ?from) (not (on ?x ?from))))
  (:action stack :parameters (?x - block ?to - block)
    :precondition (and (clear ?x) (onfloor ?x) (clear ?to) (not (= ?x ?to)))
    :effect (and (on ?x ?to) (not (onfloor ?x)) (not (clear ?to)))))
"""
REPLAYED_STEPS = 2000


def generate_problem(size):
    """Towers of about the square root of `size`, as a random walk tends to leave them."""
    height, facts = round(size**0.5), []
    for n in range(size):
        facts.append(f"(on b{n} b{n - 1})" if n % height else f"(onfloor b{n})")
        if n == size - 1 or (n + 1) % height == 0:
            facts.append(f"(clear b{n})")
    names = " ".join(f"b{n}" for n in range(size))
    return (
        f"(define (problem p) (:domain blocks)\n(:objects {names} - block)\n"
        f"(:init {' '.join(facts)})\n(:goal (and (on b0 b1) (on b1 b0))))\n"
    )


def load_plado(domain, task):
    from plado.parser import parse_and_normalize
    from plado.semantics.applicable_actions_generator import ApplicableActionsGenerator
    from plado.semantics.successor_generator import SuccessorGenerator
    from plado.semantics.task import Task

    parsed_task = Task(*parse_and_normalize(str(domain), str(task)))
    list_actions, successors = (
        ApplicableActionsGenerator(parsed_task),
        SuccessorGenerator(parsed_task),
    )
    return (
        parsed_task.initial_state,
        lambda s: list(list_actions(s)),
        lambda s, a: successors(s, a)[0][0],
    )


def load_pymimir(domain, task):
    import pymimir

    parsed_task = pymimir.Problem(pymimir.Domain(domain), task, mode="grounded")
    return parsed_task.get_initial_state(), pymimir.State.generate_applicable_actions, _apply_action


def _apply_action(state, action):
    return action.apply(state)


def load_pddlgym(domain, task):
    from pddlgym.core import PDDLEnv

    # It can't read the inequalities, so they are applied to its list of moves.
    domain.write_text(DOMAIN.replace(" (not (= ?x ?to))", ""))
    env = PDDLEnv(
        str(domain), str(task.parent), operators_as_actions=True, dynamic_action_space=True
    )

    def list_actions(state):
        moves = env.action_space.all_ground_literals(state)
        return [move for move in moves if move.variables[0] != move.variables[-1]]

    return env.reset()[0], list_actions, lambda _, action: env.step(action)[0]


def measure_step_rate(state, list_actions, step, seconds, length):
    """Return steps per CPU second, over repeats of one walk of at most `length` steps."""
    steps, start_time = 0, time.process_time()
    while True:
        current_state, draw_uniform = state, random.Random(0).random
        for _ in range(length):
            moves = list_actions(current_state)
            current_state = step(current_state, moves[int(draw_uniform() * len(moves))])
            steps += 1
            if (
                length > REPLAYED_STEPS
                and (steps < 50 or not steps % 50)
                and time.process_time() - start_time > seconds
            ):
                break
        if (elapsed := time.process_time() - start_time) > seconds:
            return steps / elapsed


def main(name, seconds, *sizes):
    rates = {}
    for size in sizes:
        with tempfile.TemporaryDirectory() as directory:
            domain, task = Path(directory, "domain.pddl"), Path(directory, "problems", "p.pddl")
            task.parent.mkdir()
            domain.write_text(DOMAIN)
            task.write_text(generate_problem(int(size)))
            simulator = {"plado": load_plado, "pymimir": load_pymimir, "pddlgym": load_pddlgym}[
                name
            ](domain, task)
        if name == "pymimir":
            measure_step_rate(*simulator, 0, REPLAYED_STEPS)
        rates[size] = measure_step_rate(
            *simulator, float(seconds), REPLAYED_STEPS if name == "pymimir" else 10**9
        )
    return rates


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
