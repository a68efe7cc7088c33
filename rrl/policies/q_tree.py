"""The Q-tree of a saved policy, read from its clauses without a domain."""

from rrl.engine.prolog import Clause, parse_reply_term
from rrl.ilp.clause_trees import LeafClause, is_unconditional, reconstruct_tree, split_conjunction
from rrl.ilp.export import LabelledForest
from rrl.logic.errors import RrlError
from rrl.logic.queries import ClauseWriter
from rrl.logic.signatures import Relation
from rrl.logic.terms import Term, Var, atom
from rrl.policies.rule_policy import RulePolicy

_CUT = atom("!")


def read_q_tree(policy: RulePolicy) -> LabelledForest:
    """Return a printable tree for each action schema, equivalent to the policy's `estimate/2`.

    Raises RrlError if the policy has no such clauses, or if they don't form trees.
    """
    if not isinstance(policy, RulePolicy):
        raise RrlError(f"expected a rule policy, not a {type(policy).__name__}")
    schemas: dict[tuple[str, int], list[tuple[Clause, LeafClause]]] = {}
    argument_types: dict[tuple[str, int], tuple[str, ...]] = {}
    for clause in policy.clauses:
        match clause.head:
            case Term(name="expects", args=[Term(name="action", args=[Term() as declaration])]):
                types = Relation.declared(declaration).types
                argument_types[declaration.name, len(types)] = types
            case Term(name="estimate", args=[Term() as action, int() | float() as value]) if (
                not isinstance(action, Var)
            ):
                goals = split_conjunction(parse_reply_term(clause.body))
                leaf = LeafClause(action, goals, f"{value:.4g}")
                schemas.setdefault((action.name, len(action.args)), []).append((clause, leaf))
            case Term(name="estimate", args=[_, _]):
                reason = "this clause of estimate/2 is not a leaf with a constant value"
                raise RrlError(f"the policy has no Q-tree: {reason}", policy.name, clause.line)
    if not schemas:
        raise RrlError("the policy has no Q-tree: it doesn't define estimate/2", policy.name)
    trees = []
    for schema, clauses in schemas.items():
        types, args = argument_types.get(schema, ("x",) * schema[1]), [*range(schema[1])]
        head_names = ClauseWriter({}, types, (), args * 2).names.values()
        trees.append(reconstruct_tree(_remove_cuts(clauses, policy.name), [*head_names]))
    return LabelledForest(trees)


def _remove_cuts(clauses: list[tuple[Clause, LeafClause]], file: str) -> list[LeafClause]:
    """Check that the clauses of one schema are a decision list, and return them without cuts."""
    leaves = []
    for index, (clause, leaf) in enumerate(clauses, 1):
        has_cut = [*leaf.goals[-1:]] == [_CUT]
        leaves.append(leaf._replace(goals=leaf.goals[:-1]) if has_cut else leaf)
        if index == len(clauses) and not is_unconditional(leaves[-1]):
            reason = "the last clause for an action schema must be unconditional"
        elif _CUT in leaves[-1].goals or not (has_cut or index == len(clauses)):
            reason = "this clause must have one cut, as its last goal"
        else:
            continue
        raise RrlError(f"estimate/2 is not a Q-tree: {reason}", file, clause.line)
    return leaves
