"""The translation that rrl 0.1 wrote, to recognise its checkpoints, tables and converted files.

It put all the filters of a condition last, gave a domain with costs a goal reward, and ignored a
problem's metric.
"""

from collections.abc import Iterable

from rrl.core.paths import PathLike
from rrl.logic.state import StaticFacts
from rrl.logic.terms import Term
from rrl.worlds.pddl.parsing import ParsedProblem, parse_text
from rrl.worlds.pddl.problems import list_exclusions, translate_goal_reward
from rrl.worlds.pddl.tokens import COST, REWARD
from rrl.worlds.pddl.translation import translate_domain
from rrl.worlds.pddl.vocabulary import Vocabulary

_OBJECTIVE_PREFIXES = "goal_reward(", "discount("


def translate_legacy_domain(text: str, path: PathLike) -> str:
    """`text` is a PDDL file that defines a domain."""
    tree, _ = parse_text(text, path)
    assert tree is not None
    vocabulary = Vocabulary(tree)
    source = translate_domain(tree, vocabulary, is_legacy=True)
    return source + "\ngoal_reward(1000000).\ndiscount(0.999999999).\n" * bool(vocabulary.totals)


def translate_legacy_objective(problem: ParsedProblem) -> list[Term]:
    reward = translate_goal_reward(problem.tree)
    return [] if reward == "goal_reward(0)" else [reward]


def replace_objective(
    facts: Iterable[Term], objective: list[Term], vocabulary: Vocabulary
) -> list[Term]:
    exclusions = vocabulary.exclusion_names.values()
    others = (x for x in facts if not x.startswith(_OBJECTIVE_PREFIXES) and x not in exclusions)
    return [*others, *objective]


def list_upgrades(stored: StaticFacts, vocabulary: Vocabulary) -> list[StaticFacts]:
    """Return the other static facts that a legacy problem may have today, given any metric."""
    rewards = [fact for fact in stored.statics if fact.startswith(_OBJECTIVE_PREFIXES)]
    if "discount(1)" in rewards or not (rewards or REWARD in vocabulary.totals):
        return []
    reward_facts = [*(rewards or [Term("goal_reward(0)")]), Term("discount(1)")]
    reward_facts += list_exclusions(REWARD, vocabulary)
    objectives: list[list[Term]] = [reward_facts, list_exclusions(COST, vocabulary), []]
    variants = (sorted(replace_objective(stored.statics, x, vocabulary)) for x in objectives)
    return list({StaticFacts(stored.objects, tuple(x)) for x in variants} - {stored})
