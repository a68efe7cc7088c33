"""Arguments and checks of the commands that read or write a policy."""

import os
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from rrl.agents.registry import load_policy
from rrl.cli import options
from rrl.cli.output import print_message
from rrl.core.interfaces import Policy
from rrl.engine.sources import list_included_files
from rrl.logic.errors import RrlError
from rrl.logic.terms import Term
from rrl.policies.rule_policy import RulePolicy
from rrl.storage.files import check_writable
from rrl.worlds.domain import Domain


def add_policy(parser: ArgumentParser) -> None:
    parser.add_argument("policy", metavar="POLICY", help="a file that `rrl train` wrote")


def add_rollout_options(parser: ArgumentParser) -> None:
    options.add_time_limit(parser, "each problem")
    options.add_count(parser, "--horizon", "the step limit of each episode")
    help_text = "take the best action even if it returns to a visited state"
    parser.add_argument("--no-loop-guard", dest="loop_guard", action="store_false", help=help_text)
    options.add_seed(parser)
    options.add_json(parser)


def check_policy_target(path: str, domain: Domain) -> None:
    """Refuse to write a policy over the domain or a problem, as `--out small*.pl` would."""
    check_writable(path, [domain.path, *list_included_files(domain.session)])
    try:
        is_problem = os.path.isfile(path) and domain.problem(path) != domain.state("")
    except RrlError:
        return
    if is_problem:
        raise RrlError("writing the policy would destroy this problem file", path)


def open_policy(path: str, world: Any) -> Policy:
    """Load a policy, and warn if it was trained on another domain with a compatible signature."""
    policy = load_policy(path, world)
    source = policy.trained_on.get("domain") if isinstance(policy, RulePolicy) else None
    if isinstance(source, Term) and Path(source.name).name != Path(world.name).name:
        print_message(f"{path}: trained on {source.name}, not {world.name}; the signatures match")
    return policy
