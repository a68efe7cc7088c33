"""The console's interpreter. A method `do_NAME` is the command `:NAME`.

Its docstring is its help: the usage, two spaces, and a summary.
"""

import os
import re
import time
from argparse import ArgumentTypeError
from collections.abc import Callable, Collection
from difflib import get_close_matches
from typing import Any

import numpy as np

from rrl.agents.registry import DEFAULT_LEARNER, make_learner
from rrl.cli import options
from rrl.cli.output import format_comment, format_count, print_message, report_progress
from rrl.cli.policies import check_policy_target, open_policy
from rrl.core.learner import Progress
from rrl.engine.prolog import Bindings
from rrl.evaluation.solving import OUTCOME_DESCRIPTIONS
from rrl.logic.errors import RrlError
from rrl.logic.state import State
from rrl.logic.terms import Term
from rrl.policies.program import Program
from rrl.policies.rule_policy import RulePolicy
from rrl.storage.verdicts import add_verdict
from rrl.worlds.domain import Domain
from rrl.worlds.initial_states import sample_initial_state
lazy from rrl.evaluation.validation import reserve_seconds, validate
lazy from rrl.policies.q_tree import read_q_tree
lazy from rrl.reporting.tree_diagram import draw_tree
lazy from rrl.skills.memory import SkillMemory
lazy from rrl.skills.rules import RuleOptions

MAX_LINES = 1000  # answers or actions
_BARE_COMMANDS = {"help": ":help", "halt": ":quit", "quit": ":quit", "exit": ":quit"}
_MAX_CLAUSES = 5
# For each clause of legal/1 that unifies with an action, the first body goal that fails.
_FAILED_GOAL_QUERY = r"""clause(legal({}), _Body, _Ref), clause_property(_Ref, module(_Module)),
    comma_list(_Body, _Goals),
    once(( append(_Before, [_Goal|_], _Goals),
           \+ ( maplist(_Module:call, _Before), _Module:_Goal ),
           maplist(_Module:call, _Before) )),
    term_variables(_Goal, _Free), maplist(=('$VAR'('_')), _Free),
    format(atom(Goal), '~q', [_Goal])"""
_PDDL_SYNTAX = re.compile(r"\([\w-]+(\s+[\w?]|\))|[a-z]\w*-[a-z]")


class Shell:
    """A domain, the states visited in it, and an optional policy."""

    def __init__(
        self, domain: Domain, problem: str | None = None, skills: str | None = None, seed: int = 0
    ) -> None:
        self.domain, self.seed, self.rng = domain, seed, np.random.default_rng(seed)
        self.is_finished = False
        self._policy: RulePolicy | None = None
        self.skills_directory = skills
        if problem is not None:
            initial_state = domain.problem(problem)
        elif default_problems := domain.get_default_problems():
            initial_state = default_problems[0]
        elif domain.has_generator:
            initial_state = domain.reset(seed=seed)
        else:
            raise RrlError(f"{domain.name} has no problem generator; give a problem file")
        self._start_problem(initial_state)

    def _start_problem(self, problem: State) -> None:
        self.problem, self.states = problem, [sample_initial_state(problem, self.rng)]

    @property
    def state(self) -> State:
        return self.states[-1]

    @property
    def policy(self) -> RulePolicy:
        if self._policy is None:
            raise RrlError("there is no policy yet: use :train or :load FILE")
        return self._policy

    def get_commands(self) -> dict[str, Callable[[str], None]]:
        names = [name for name in vars(Shell) if name.startswith("do_")]
        return {name.removeprefix("do_"): getattr(self, name) for name in names}

    def collect_names(self) -> set[str]:
        """Return the predicate, type and object names that a query can use."""
        signature = self.domain.signature
        names = {declaration.name for declaration in signature.predicates + signature.actions}
        names |= {str(fact.args[0]) for fact in self.state.static_facts.objects}
        names |= {*signature.type_names, *signature.types.constants, "legal", "wanted", "goal"}
        return names | ({"policy"} if self._policy else set())

    def list_legal_actions(self) -> list[Term]:
        """Return at most MAX_LINES + 1 actions: a large problem has too many to list."""
        if self.domain.ending(self.state) != "running":
            return []
        answers = self.domain.query(self.state, "distinct(A, legal(A))", MAX_LINES + 1)
        return sorted(Term(answer["A"]) for answer in answers)

    def execute_line(self, line: str) -> None:
        """Run a query or a command."""
        line = line.strip()
        if (word := line.removesuffix(".")) in _BARE_COMMANDS and word not in self.collect_names():
            line = _BARE_COMMANDS[word]
        if line.startswith(":"):
            name, argument = [*line[1:].split(None, 1), "", ""][:2]
            name, commands = name.removesuffix("."), self.get_commands()
            if name not in commands:
                matches = get_close_matches(name, commands, 1)
                hint = f"did you mean :{matches[0]}?" if matches else "try :help"
                raise RrlError(f"there is no command :{name}; {hint}")
            commands[name](argument)
        elif line and not line.startswith("%"):
            self._run_query(line.removeprefix("?-"))

    def _run_query(self, query: str) -> None:
        program: Domain | Program = self.domain
        if self._policy is not None:
            policy_predicates = {clause.head.name for clause in self._policy.clauses}
            if policy_predicates.intersection(re.findall(r"(\w+)\(", query)):
                program = self._policy.program
        try:
            answers = program.query(self.state, query, MAX_LINES + 1)
        except RrlError as error:
            commands = self.get_commands().keys() - self.collect_names()
            hint = _suggest_correction(self.domain, query.strip(), commands)
            raise RrlError(f"{error}; {hint}" if hint else str(error)) from None
        lines = list(map(_format_bindings, answers))
        _print_truncated((["true"] if lines and not lines[0] else lines) or ["false"])

    def do_help(self, _: str) -> None:
        """:help  list the commands"""
        print("A line is a Prolog query on the current state, unless it is one of these:")
        for command in self.get_commands().values():
            usage, _, summary = (command.__doc__ or "").partition("  ")
            print(f"  {usage:<21} {summary}")

    def do_state(self, _: str) -> None:
        """:state  print the current state's facts, as a problem file"""
        print(self.state, end="")

    def do_draw(self, _: str) -> None:
        """:draw  draw the current state"""
        print(self.domain.draw(self.state).rstrip("\n"))

    def do_actions(self, _: str) -> None:
        """:actions  list the legal actions; with a policy, in its order and with Q estimates"""
        actions = self.list_legal_actions()
        if not actions or self._policy is None:
            _print_truncated(list(map(str, actions)) or ["There is no legal action."])
            return
        actions = list(dict.fromkeys([*self._policy.ranked(self.state, MAX_LINES), *actions]))
        values = self._policy.q_values(self.state, actions[:MAX_LINES])
        width = max(map(len, actions))
        lines = {action: f"{action:<{width}}  {value:.3f}" for action, value in values.items()}
        _print_truncated([lines.get(action, action) for action in actions])

    def do_do(self, action: str) -> None:
        """:do ACTION  take an action, written as in a plan"""
        if not action:
            raise RrlError(":do needs an ACTION; :actions lists them")
        self._take_action(self._parse_legal_action(action))

    def _parse_legal_action(self, text: str) -> Term:
        """Parse an action. If it is illegal, raise RrlError with the failed precondition."""
        self._check_running()
        action = self.domain.parse_action(text)
        if self.domain.query(self.state, f"legal({action})", 1):
            return action
        explanation = _explain_illegal_action(self.domain, self.state, action)
        raise RrlError(f"{action} is not a legal action in this state; {explanation}")

    def _check_running(self) -> None:
        if self.domain.ending(self.state) != "running":
            raise RrlError("the episode has ended; use :undo or :reset")

    def _take_action(self, action: Term) -> None:
        step = self.domain.step(self.state, action, self.rng)
        self.states.append(step.state)
        print(f"{action}  reward {step.reward:g}")
        if step.terminated:
            print(f"The episode {OUTCOME_DESCRIPTIONS['goal' if step.success else 'failed']}.")

    def do_undo(self, count: str) -> None:
        """:undo [N]  undo the last action, or the last N"""
        if len(self.states) == 1:
            raise RrlError("there is nothing to undo")
        undo_count = _parse_argument(options.parse_positive_int, count or "1")
        del self.states[max(1, len(self.states) - undo_count) :]
        self.do_draw("")

    def do_reset(self, argument: str) -> None:
        """:reset [SIZE|FILE]  restart this problem, or start a generated one or a problem file"""
        initial_state = self.problem
        if argument.isdecimal():
            initial_state = self.domain.reset(int(argument), int(self.rng.integers(2**31)))
        elif argument:
            initial_state = self.domain.problem(_expand_path(argument))
        self._start_problem(initial_state)
        self.do_draw("")

    def do_step(self, _: str) -> None:
        """:step  take the policy's best action"""
        self._take_action(self._get_best_action())

    def _get_best_action(self) -> Term:
        self._check_running()
        action = self.policy.act(self.state)
        if action is None:
            raise RrlError("the policy offers no action here")
        return action

    def do_run(self, _: str) -> None:
        """:run  run the policy until the episode ends"""
        trajectory = self.policy.run(self.state, rng=self.rng, states=True)
        self.states += trajectory.states
        for action, reward in zip(trajectory.actions, trajectory.rewards, strict=True):
            print(f"{action}  reward {reward:g}")
        outcome = OUTCOME_DESCRIPTIONS[trajectory.ending]
        print(f"After {format_count(len(trajectory.actions), 'step')}: {outcome}.")

    def do_why(self, argument: str) -> None:
        """:why [ACTION]  show which rule chooses the best action, or this one, and its bindings"""
        action = self._parse_legal_action(argument) if argument else self._get_best_action()
        reason = self.policy.why(self.state, action)
        if reason is None:
            print(f"No rule chooses {action} here.")
            return
        print(f"{action}, by rule {reason.number}:\n{reason.rule.text}")
        if reason.bindings:
            print(f"with {_format_bindings(reason.bindings)}")
        if (best_action := self._get_best_action()) != action:
            print(f"But {best_action} comes first.")

    def do_rules(self, _: str) -> None:
        """:rules  print the policy's rules"""
        print(self.policy.summary())

    def do_tree(self, path: str) -> None:
        """:tree [FILE]  print the policy's Q-tree, or draw it as .png, .svg or .pdf"""
        forest = read_q_tree(self.policy)
        if path:
            draw_tree(forest, _expand_path(path))
            print(f"Wrote {path}.")
        else:
            _print_truncated(str(forest).splitlines())

    def do_skills(self, directory: str) -> None:
        """:skills [DIR]  list the skills that apply in this state, with the reasons"""
        directory = os.path.expanduser(directory or self.skills_directory or "")
        if not directory:
            raise RrlError(":skills needs a DIR, or the option --skills")
        skills = SkillMemory(directory).find_applicable_skills(self.domain, print_message)
        self.skills_directory = directory
        explanations = RuleOptions(self.domain, skills).explain_calls(self.state)
        verbs = {True: "applies", False: "doesn't apply"}
        lines = [f"{call} {verbs[applies]}: {reason}" for call, applies, reason in explanations]
        _print_truncated(lines or ["No object here is of a skill's type."])

    def do_train(self, argument: str) -> None:
        """:train [SECONDS] [tg]  learn and validate a policy; Ctrl-C keeps the best"""
        name = "tg" if "tg" in argument.split() else DEFAULT_LEARNER
        seconds = " ".join(word for word in argument.split() if word != "tg")
        limit = _parse_argument(options.parse_seconds, seconds) if seconds else None
        start_time, training_limit = time.monotonic(), limit and limit - reserve_seconds(limit)
        learner = make_learner(name, self.domain, self.seed)
        problems = [] if self.domain.has_generator else [self.problem]
        try:
            with report_progress(time_limit=training_limit) as report_point:
                callback = _add_growth_report(learner, report_point)
                learner.learn(problems, time_limit=training_limit, callback=callback)
        except KeyboardInterrupt:
            print_message("Interrupted.")
        self._policy = learner.policy
        (self.do_tree if name == "tg" else self.do_rules)("")
        timeout = limit and max(0.1, start_time + limit - time.monotonic())
        validation = validate(
            self.policy, self.domain, problems, seed=self.seed, time_limit=timeout
        )
        self._policy = RulePolicy(add_verdict(self.policy.text, validation.as_dict()), self.domain)
        print(f"\n{format_comment(str(validation))}")

    def do_load(self, path: str) -> None:
        """:load FILE  load a policy"""
        policy = open_policy(_expand_path(path), self.domain)
        if not isinstance(policy, RulePolicy):
            raise RrlError("the console needs a rule policy, and this policy is numeric", path)
        self._policy = policy

    def do_save(self, path: str) -> None:
        """:save FILE  write the policy"""
        check_policy_target(_expand_path(path), self.domain)
        self.policy.save(_expand_path(path))
        print(f"Wrote {path}.")

    def do_quit(self, _: str) -> None:
        """:quit  exit"""
        self.is_finished = True


def _add_growth_report(
    learner: Any, callback: Callable[[Progress], None]
) -> Callable[[Progress], None]:
    """Extend `callback` to print the Q-tree's leaf count whenever that has changed."""
    reported_count = 0

    def report_growth(point: Progress) -> None:
        nonlocal reported_count
        if (leaf_count := learner.q.leaf_count) != reported_count:
            reported_count, noun = leaf_count, "leaf" if leaf_count == 1 else "leaves"
            episodes = format_count(point.episodes, "episode")
            print_message(f"Q-tree: {leaf_count:,} {noun} after {episodes}")
        callback(point)

    return report_growth


def _explain_illegal_action(domain: Domain, state: State, action: Term) -> str:
    """Name the preconditions of `action` that fail in `state`."""
    answers = domain.query(state, _FAILED_GOAL_QUERY.format(action), _MAX_CLAUSES)
    goals = " or ".join(dict.fromkeys(Term(answer["Goal"]).name for answer in answers))
    return f"it needs {goals}" if goals else ":actions lists the legal actions"


def _suggest_correction(domain: Domain, query: str, commands: Collection[str]) -> str | None:
    """Return a hint if a `query` that raised an error resembles an action, a command or PDDL."""
    name = re.split(r"[^\w-]", query.lstrip("( "))[0].replace("-", "_")
    if name in {action.name for action in domain.signature.actions}:
        return f"to take an action, type :do {query}"
    if name in commands:
        return f"did you mean :{query}?"
    if _PDDL_SYNTAX.match(query):
        return "queries are Prolog, so (lies-at ?x desk) is lies_at(X, desk)"
    return None


def _expand_path(path: str) -> str:
    if not path:
        raise RrlError("expected a file name")
    return os.path.expanduser(path)


def _parse_argument[T](parse: Callable[[str], T], text: str) -> T:
    try:
        return parse(text)
    except ArgumentTypeError as error:
        raise RrlError(str(error)) from None


def _format_bindings(answer: Bindings) -> str:
    return ", ".join(f"{name} = {value}" for name, value in answer.items())


def _print_truncated(lines: list[str]) -> None:
    print("\n".join(lines[:MAX_LINES]))
    if len(lines) > MAX_LINES:
        print(f"... and more: only the first {MAX_LINES:,} are shown")
