"""Build and inspect a skill directory, which `rrl train --skills DIR` reuses.

example:
  rrl skills extract blocks/clear --sizes 4-5 --skills skills
  rrl skills list skills
  rrl skills show skills achieve_clear
"""

from argparse import SUPPRESS, ArgumentParser, Namespace, RawDescriptionHelpFormatter
from pathlib import Path
from typing import Any

from rrl.cli import options
from rrl.cli.output import format_table, print_message, print_result
from rrl.logic.errors import RrlError
from rrl.skills.memory import DEFAULT_TASK_COUNT, SkillMemory
from rrl.storage.files import check_writable
from rrl.worlds.domain import require_domain
from rrl.worlds.loading import load
lazy from rrl.cli.policies import open_policy
lazy from rrl.reporting.coverage import draw_coverage
lazy from rrl.reporting.figures import get_image_format, save_figure
lazy from rrl.skills.relational import TARGET_SUCCESS_RATE

_EXTRACT_HELP = """\
Solve each problem and store its basic policy. Then group the domain's stored policies into
task types, and write each type's general policy. With no problem and no sizes, only regroup.
A file that you edited is kept, and its new version gets a numbered name.

With `--method tree`, induce one relational option from the examples that a policy generates.

example:
  rrl skills extract grid/reach one.map two.map --skills skills --name reach
  rrl skills extract blocks/on --method tree --policy on.pl --sizes 3-5 --skills skills"""
_LIST_HELP = "List a directory's skills and basic policies.\n\nexample:\n  rrl skills list skills"
_SHOW_HELP = """Print a skill's rules, or plot the region that it covers on maps.

example:
  rrl skills show skills reach --plot reach.png --maps one.map two.map"""


def add_arguments(parser: ArgumentParser) -> None:
    commands = parser.add_subparsers(dest="command", required=True, metavar="extract|list|show")

    def add_command(name: str, summary: str, description: str) -> ArgumentParser:
        subparser = commands.add_parser(
            name, help=summary, description=description, formatter_class=RawDescriptionHelpFormatter
        )
        options.add_json(subparser)
        return subparser

    extract = add_command("extract", "add skills to a directory", _EXTRACT_HELP)
    add = extract.add_argument
    options.add_domain(extract)
    options.add_problems(extract)
    add("--skills", "--out", dest="directory", required=True, metavar="DIR", help="made if missing")
    options.add_sizes(extract)
    tasks_help = "problems to generate (default: %(default)s)"
    add("--tasks", type=options.parse_positive_int, metavar="N", help=tasks_help)
    extract.set_defaults(tasks=DEFAULT_TASK_COUNT)
    add("--policy", metavar="FILE", help="follow this policy, instead of finding one")
    methods = ["homomorphism", "tree"]
    add("--method", choices=methods, default=methods[0], help="(default: %(default)s)")
    add("--name", help="the name of a new skill (default: derived from its goal)")
    add("--types", nargs="+", metavar="TYPE", help="subtypes for a general policy's parameters")
    add("--epsilon", type=float, help="tolerance on abstract transitions (default: 0.1)")
    options.add_seed(extract)

    list_parser = add_command("list", "list a skill directory", _LIST_HELP)
    show_parser = add_command("show", "print or plot a skill", _SHOW_HELP)
    for subparser in list_parser, show_parser:
        subparser.add_argument("directory", metavar="DIR")
        # Accepts `--skills DIR`, as the other commands do.
        subparser.add_argument("--skills", action="store_true", help=SUPPRESS)
    add = show_parser.add_argument
    add("name", metavar="NAME", nargs="?", help="the skill (default: all)")
    add("--plot", metavar="FILE", help="plot where it applies, as .png, .svg or .pdf")
    add("--maps", nargs="+", default=[], metavar="MAP", help="the maps to plot; G marks the goal")


def main(args: Namespace) -> None:
    memory = SkillMemory(args.directory)
    if args.command != "extract":
        memory.require_directory()
    handlers = {"extract": _extract_skills, "list": _list_skills, "show": _show_skills}
    handlers[args.command](memory, args)


def _extract_skills(memory: SkillMemory, args: Namespace) -> None:
    domain = require_domain(load(args.domain), "skill extraction")
    if not domain.has_goal:
        raise RrlError(f"skill extraction needs a domain with a goal, and {args.domain} has none")
    check_writable(memory.directory / ".skills")
    kwargs: dict[str, Any] = {"sizes": args.sizes, "name": args.name, "seed": args.seed}
    kwargs["log"] = print_message
    policy = open_policy(args.policy, domain) if args.policy else None
    if args.method == "tree":
        if args.types or args.epsilon is not None:
            raise RrlError("--types and --epsilon are for --method homomorphism")
        skill, path = memory.extract_relational_option(domain, policy, args.problems, **kwargs)
        rate, summaries = float(skill.trained_on["solved"]), [skill.get_summary()]
        advice = " Train on more or larger problems." if rate < TARGET_SUCCESS_RATE else ""
        print_message(f"Wrote {path}. It solves {rate:.0%} of its training problems.{advice}")
        print_result(args, format_table(summaries), {"skills": summaries})
        return
    if args.epsilon is not None:
        kwargs["epsilon"] = args.epsilon
    kwargs |= {"policy": policy, "tasks": args.tasks, "types": args.types}
    groups = memory.extract(domain, args.problems, **kwargs)
    records, rows = [], []
    for number, (names, general_policy) in enumerate(groups, 1):
        label = general_policy and str(general_policy.signatures[0])
        records.append({"skill": label, "policies": names})
        members = ", ".join(names)
        rows.append({"task type": number, "skill": label or "none yet", "policies": members})
    print_result(args, format_table(rows), {"task_types": records})


def _list_skills(memory: SkillMemory, args: Namespace) -> None:
    skills = [skill.get_summary() for skill in memory.load_skills(print_message)]
    policies = [
        {"policy": policy.name, "domain": policy.domain, "states": len(policy.actions)}
        for policy in memory.load_policies()
    ]
    text = "\n\n".join(format_table(rows) for rows in (skills, policies) if rows)
    print_result(args, text or "There are no skills.", {"skills": skills, "policies": policies})


def _show_skills(memory: SkillMemory, args: Namespace) -> None:
    skills = memory.find_skills(args.name)
    if not args.plot:
        records = [skill.get_summary() | {"text": skill.text} for skill in skills]
        print_result(args, "\n".join(skill.text for skill in skills), {"skills": records})
        return
    if len(skills) > 1 or not args.maps:
        raise RrlError("--plot needs one skill's name, and --maps")
    get_image_format(args.plot)
    domain = load("grid/reach")
    names = [Path(path).name for path in args.maps]
    titles = names if len(set(names)) == len(names) else args.maps
    problems = dict(zip(titles, map(domain.problem, args.maps), strict=True))
    save_figure(draw_coverage(domain, skills[0], problems), args.plot)
    print_message(f"Wrote {args.plot}.")
