"""Print a policy's rules, or draw them. The first rule that applies gives the action.

The verdict that `rrl train` recorded follows the rules. With --tree, print or draw the Q-tree.

example:
  rrl show on.pl
  rrl show on.pl --out rules.png
  rrl show on.pl --tree --out tree.png
"""

from argparse import ArgumentParser, Namespace

from rrl.agents.registry import load_policy
from rrl.cli import options, policies
from rrl.cli.output import format_comment, print_message, print_result
from rrl.evaluation.verdict import Validation
from rrl.logic.errors import RrlError
from rrl.logic.terms import to_json_value
from rrl.policies.rule_policy import RulePolicy
from rrl.storage.files import check_writable, read_text
from rrl.storage.verdicts import parse_verdict
lazy from rrl.policies.q_tree import read_q_tree
lazy from rrl.reporting.policy_diagram import draw_policy
lazy from rrl.reporting.tree_diagram import draw_tree


def add_arguments(parser: ArgumentParser) -> None:
    policies.add_policy(parser)
    parser.add_argument("--out", metavar="FILE", help="draw a diagram, as .png, .svg or .pdf")
    content = parser.add_mutually_exclusive_group()
    content.add_argument("--tree", action="store_true", help="show the Q-tree instead of the rules")
    content.add_argument("--all", action="store_true", help="print the whole file")
    options.add_json(parser)


def main(args: Namespace) -> None:
    policy = load_policy(args.policy)
    record, report = _read_verdict(args.policy)
    if not isinstance(policy, RulePolicy):
        if args.out or args.tree:
            option = "--tree" if args.tree else "--out"
            raise RrlError(f"{option} needs a rule policy, and this policy is numeric", args.policy)
        print_result(args, f"{policy}\n\n{report}", {"summary": str(policy), "validation": record})
        return
    forest = read_q_tree(policy) if args.tree else None
    if args.out:
        check_writable(args.out, [args.policy])
        if forest:
            draw_tree(forest, args.out)
        else:
            draw_policy(policy, args.out)
        print_message(f"Wrote {args.out}.")
    metadata = {name: to_json_value(value) for name, value in policy.trained_on.items()}
    summary = str(forest or f"{policy.summary()}\n\n{format_comment(report)}")
    text = policy.text if args.all else "" if args.out else summary
    rules = [rule.text for rule in policy.rules]
    tree = {"tree": summary, "leaves": forest.leaf_count} if forest else {}
    print_result(args, text, {"trained_on": metadata, "rules": rules, "validation": record, **tree})


def _read_verdict(path: str) -> tuple[dict[str, object] | None, str]:
    """Return the recorded validation, if it is still valid, and its report."""
    try:
        record = parse_verdict(read_text(path))
        return record, str(Validation.from_dict(record)) if record else ""
    except ValueError, TypeError, LookupError, ArithmeticError, RecursionError:
        return None, "The recorded validation no longer applies: the file was edited."
