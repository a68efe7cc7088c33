"""Learn a policy from reward, write it to a file, and print its rules and a verdict.

With no budget, training stops when the policy stops improving. With one, or on Ctrl-C, the best
policy so far is written. A long run saves its state as POLICY.checkpoint; after an interruption,
the same command with --resume continues from it.

The verdict comes from running the saved policy, without the loop guard, on new problems and larger
ones. The file records it.

example:
  rrl train blocks/on --sizes 3-6 --out on.pl --plot curve.png
"""

import json
import math
import signal
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Literal

from rrl.agents.registry import DEFAULT_LEARNER, LEARNERS, load_policy, make_learner
from rrl.cli import options, output
from rrl.cli.policies import check_policy_target
from rrl.core.interfaces import Policy
from rrl.core.learner import Learner, Progress
from rrl.engine.sources import list_included_files
from rrl.evaluation.validation import TIME_LIMIT_NOTE, TYPICAL_SECONDS, reserve_seconds, validate
from rrl.evaluation.verdict import Validation
from rrl.logic.errors import RrlError
from rrl.policies.rule_policy import RulePolicy
from rrl.storage.checkpoints import Checkpoint
from rrl.storage.files import check_writable
from rrl.worlds.domain import Domain
from rrl.worlds.loading import load
lazy from rrl.reporting.figures import get_image_format, plot_learning_curve
lazy from rrl.reporting.tensorboard import TensorBoard
lazy from rrl.skills.memory import SkillMemory
lazy from rrl.skills.reuse import OptionRuleLearner, with_skills
lazy from rrl.values.example_files import check_example_paths

_SAVE_SECONDS, _PLOT_SECONDS, _EXAMPLES_SECONDS = 0.4, 0.6, 1.0  # reserved from --time-limit
_EXIT_SECONDS = 0.25  # the part of _SAVE_SECONDS that follows validation
_MAX_TIMER_SECONDS = 1e8  # setitimer overflows above this

type StopReason = Literal["budget", "time", "interrupted", "converged"]
_STOP_MESSAGES = {"time": "Time limit reached. ", "interrupted": "Interrupted. "}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    options.add_domain(parser)
    options.add_problems(parser)
    add("--out", required=True, metavar="POLICY", help="the file to write")
    options.add_sizes(parser, "3-7")
    learner_help = f"{', '.join(LEARNERS)} (default: {DEFAULT_LEARNER})"
    add("--learner", default=DEFAULT_LEARNER, metavar="NAME", help=learner_help)
    set_help = "a hyperparameter, such as exploration=boltzmann; may be repeated"
    add("--set", type=_parse_pair, action="append", default=[], metavar="NAME=VALUE", help=set_help)
    options.add_count(parser, "--episodes", "stop after this many episodes")
    options.add_time_limit(parser, "the whole command")
    rate_help = "exit with status 1 if validation solves less than this fraction"
    add("--min-success-rate", type=options.parse_fraction, metavar="R", help=rate_help)
    options.add_seed(parser)
    add("--skills", metavar="DIR", help="use the skills in this directory; see rrl skills")
    add("--resume", action="store_true", help="resume from POLICY.checkpoint, if it exists")
    interval_help = "seconds between checkpoints (default: 5 or more, for 3%% overhead)"
    add("--checkpoint-every", type=options.parse_seconds, metavar="S", help=interval_help)
    add("--tensorboard", metavar="DIR", help="log the progress for TensorBoard")
    add("--plot", metavar="FILE", help="draw the learning curve, as .png, .svg or .pdf")
    examples_help = "write the Q-tree's (a, s, Q) examples, and settings in FILE.s, for rrl fit"
    add("--examples", metavar="FILE.kb", help=examples_help)
    options.add_json(parser)


def _parse_pair(text: str) -> tuple[str, object]:
    name, equals, value = text.partition("=")
    if not equals or name == "seed":
        raise ArgumentTypeError(f"expected NAME=VALUE, with any name but seed, not {text!r}")
    try:
        return name.replace("-", "_"), json.loads(value)
    except ValueError:
        return name.replace("-", "_"), value


def main(args: Namespace) -> int:
    inputs = [args.domain, *args.problems]
    check_writable(args.out, inputs)
    if args.plot:
        get_image_format(args.plot)
        check_writable(args.plot, [*inputs, args.out])
    checkpoint_path, interval = f"{args.out}.checkpoint", args.checkpoint_every
    checkpoint = Checkpoint(checkpoint_path, args.resume, interval, output.print_message)
    check_writable(checkpoint.path, inputs)
    world = load(args.domain)
    if isinstance(world, Domain):
        check_policy_target(args.out, world)
        if args.min_success_rate is not None and not world.has_goal:
            raise RrlError(
                f"--min-success-rate needs a task with a goal, and {args.domain} has none"
            )
    learner = _create_learner(args, world)
    if args.examples is not None:
        _check_examples_option(args, world, [*inputs, args.out, checkpoint.path])
    stop_reason = _run_training(learner, args, checkpoint)
    try:
        try:
            learner.save(args.out)
        except KeyboardInterrupt:  # the first Ctrl-C must not lose the policy
            if stop_reason == "interrupted":
                raise
            stop_reason = "interrupted"
            learner.save(args.out)
    except RrlError as error:
        if stop_reason == "time" and not str(error).startswith(f"{args.out}:"):
            raise _make_time_limit_error(args) from None
        if stop_reason != "interrupted":
            raise
        output.print_message(f"Interrupted, and nothing was written: {error}")
        return output.EXIT_INTERRUPTED
    if stop_reason == "converged":
        checkpoint.path.unlink(missing_ok=True)
    episodes = output.format_count(
        learner.history[-1].episodes if learner.history else 0, "episode"
    )
    prefix, seconds = _STOP_MESSAGES.get(stop_reason, ""), time.monotonic() - args.start_time
    output.print_message(f"{prefix}Wrote {args.out} after {episodes} and {seconds:.1f} s.")
    if args.plot:
        plot_learning_curve(learner.history, args.plot, f"{args.learner} on {args.domain}")
    examples_error = _save_examples(learner, args) if args.examples else None
    policy, validation, is_interrupted = _validate_saved_policy(world, args, stop_reason)
    is_interrupted |= stop_reason == "interrupted"
    _print_summary(learner, policy, validation, args, is_interrupted)
    if examples_error:
        raise examples_error
    return output.EXIT_INTERRUPTED if is_interrupted else _check_success_rate(validation, args)


def _check_examples_option(args: Namespace, world: Domain, used_paths: list[Any]) -> None:
    if args.learner not in (DEFAULT_LEARNER, "tg"):
        learners = f"{DEFAULT_LEARNER} or tg"
        raise RrlError(f"--examples needs a learner with a Q-tree, {learners}, not {args.learner}")
    check_example_paths(args.examples, [*used_paths, *list_included_files(world.session)])


def _save_examples(learner: Any, args: Namespace) -> RrlError | None:
    """Return an error instead of raising it, so that the policy is still validated."""
    if args.skills is not None and isinstance(learner, OptionRuleLearner):
        learner = learner.learner
    try:
        learner.q.save_examples(args.examples)
    except RrlError as error:
        return error
    examples = output.format_count(len(learner.q.get_examples()), "example")
    output.print_message(f"Wrote {examples} to {args.examples}, with a settings file.")
    return None


def _make_time_limit_error(args: Namespace) -> RrlError:
    return RrlError(
        f"the time limit expired before training had a policy. --time-limit {args.time_limit:g} "
        "includes loading and saving: raise it, or use smaller problems"
    )


def _validate_saved_policy(
    world: Domain, args: Namespace, stop_reason: StopReason
) -> tuple[Policy | None, Validation, bool]:
    """Reload, validate and record. Also return whether Ctrl-C interrupted the validation."""
    hard_limit, policy, is_interrupted = math.inf, None, False
    if args.time_limit:
        hard_limit = max(0.01, args.start_time + args.time_limit - _EXIT_SECONDS - time.monotonic())
    soft_limit = min(
        hard_limit - 0.05, TYPICAL_SECONDS if stop_reason == "interrupted" else math.inf
    )
    deadline = time.monotonic() + soft_limit
    try:
        with _interrupt_after(hard_limit):
            policy = load_policy(args.out, world)
            limits: dict[str, Any] = {"seed": args.seed, "time_limit": deadline - time.monotonic()}
            validation = validate(policy, world, args.problems, sizes=args.sizes, **limits)
    except KeyboardInterrupt as interrupt:
        is_interrupted = not isinstance(interrupt, _TimeLimitInterrupt)
        validation = Validation(notes=("Interrupted." if is_interrupted else TIME_LIMIT_NOTE,))
    except RrlError as error:
        return policy, Validation(notes=(str(error),)), False
    validation.record(args.out)
    return policy, validation, is_interrupted


def _check_success_rate(validation: Validation, args: Namespace) -> int:
    """A rate that is unknown counts as 0."""
    rate = validation.success_rate
    if (rate or 0) >= (args.min_success_rate or 0):
        return 0
    measured = (
        "no episode of the validation reported success"
        if rate is None
        else f"the success rate is {rate:.3g}"
    )
    output.print_message(f"--min-success-rate {args.min_success_rate:g} is not met: {measured}.")
    return output.EXIT_UNSOLVED


def _create_learner(args: Namespace, world: Domain) -> Learner:
    if args.skills is None:
        return make_learner(args.learner, world, args.seed, **dict(args.set))
    skills = SkillMemory(args.skills).find_applicable_skills(world, output.print_message)
    check_writable(args.out, [skill.file for skill in skills])
    return with_skills(args.learner, world, skills, args.seed, **dict(args.set))


class _TimeLimitInterrupt(KeyboardInterrupt):
    """A KeyboardInterrupt, because learners keep their best policy when one is raised."""


def _run_training(learner: Learner, args: Namespace, checkpoint: Checkpoint) -> StopReason:
    """Train, and return the reason for stopping."""
    hard_limit = math.inf
    if args.time_limit:
        reserved_seconds = _SAVE_SECONDS + (_PLOT_SECONDS if args.plot else 0)
        reserved_seconds += _EXAMPLES_SECONDS if args.examples else 0
        seconds = args.start_time + args.time_limit - reserved_seconds - time.monotonic()
        hard_limit = max(0.05, seconds - reserve_seconds(seconds))
    # The learner gets a lower limit, so that it usually returns before SIGALRM interrupts it.
    soft_limit, start_time = max(0.9 * hard_limit, hard_limit - 3), time.monotonic()
    time_limit = soft_limit if args.time_limit else None
    try:
        with _interrupt_after(hard_limit), ExitStack() as stack:
            callbacks = [stack.enter_context(output.report_progress(args.episodes, time_limit))]
            if args.tensorboard:
                callbacks.append(stack.enter_context(TensorBoard(args.tensorboard)))
            learner.learn(
                args.problems,
                sizes=args.sizes,
                episodes=args.episodes,
                time_limit=time_limit,
                callback=lambda point: [callback(point) for callback in callbacks],
                checkpoint=checkpoint,
            )
    except _TimeLimitInterrupt:
        return "time"
    except KeyboardInterrupt:
        return "interrupted"
    episode_count = learner.history[-1].episodes if learner.history else 0
    is_overdue = time.monotonic() - start_time >= soft_limit
    return "budget" if is_overdue or episode_count >= (args.episodes or math.inf) else "converged"


@contextmanager
def _interrupt_after(seconds: float) -> Iterator[None]:
    def raise_timeout(*_: object) -> None:
        raise _TimeLimitInterrupt

    if seconds > _MAX_TIMER_SECONDS:
        yield
        return
    previous_handler = signal.signal(signal.SIGALRM, raise_timeout)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous_handler)


def _print_summary(
    learner: Learner,
    policy: Policy | None,
    validation: Validation,
    args: Namespace,
    is_interrupted: bool,
) -> None:
    last_point = learner.history[-1] if learner.history else Progress(0, 0, 0.0, math.nan)
    text, rules = str(validation), None
    if isinstance(policy := policy or learner.policy, RulePolicy):
        text = f"{policy.summary()}\n\n{output.format_comment(text)}"
        rules = [rule.text for rule in policy.rules]
    result = {
        "policy": args.out,
        "learner": args.learner,
        "episodes": last_point.episodes,
        "steps": last_point.steps,
        "seconds": time.monotonic() - args.start_time,
        "interrupted": is_interrupted,
        "rules": rules,
        "history": [point._asdict() for point in learner.history],
        "validation": validation.as_dict(),
    }
    output.print_result(args, text, result)
    if args.json:
        output.print_message(str(validation))
