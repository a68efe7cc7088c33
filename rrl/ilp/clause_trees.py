"""Reconstruction of a tree from its clauses: the inverse of `format_tree_clauses`.

The clauses are the leaves in preorder, so the last clause of a yes-branch has that branch's path
query, and theta-subsumes the branch's other clauses. Clauses don't record the order of two tests
of which one implies the other, so the result is an equivalent tree with the same leaves.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from rrl.ilp.export import LabelledNode, LabelledTree
from rrl.logic.clauses import format_conjunction
from rrl.logic.lexer import list_tokens, replace_tokens
from rrl.logic.queries import format_spaced
from rrl.logic.terms import Term, Value, Var, format_term, term

_MAX_SUBSUMPTION_STEPS = 2000
_THRESHOLD_OPERATORS = (">=", ">", "=<", "<")
_INFIX_OPERATORS = (*_THRESHOLD_OPERATORS, "==", "\\==", "=:=", "=\\=", "=", "\\=", "is")
_LOCAL_PREFIX = "Local"  # of a variable that is local to a negation or a count

type _Substitution = dict[str, Value]


class LeafClause(NamedTuple):
    """`head` has the example's arguments, which are bound. `goals` excludes the final cut."""

    head: Term
    goals: Sequence[Term]
    label: str


class _Branch(NamedTuple):
    """A clause, and the preceding clauses that it subsumes, each with the substitution."""

    clause: LeafClause
    stems: dict[str, str]  # each variable's name in the source, without its number
    children: list[tuple[_Branch, _Substitution]]


def split_conjunction(body: Term) -> list[Term]:
    goals = []
    while body.name == "," and len(body.args) == 2:
        goals.append(Term(body.args[0]))
        body = Term(body.args[1])
    return [goal for goal in [*goals, body] if goal != "true"]


def is_unconditional(clause: LeafClause) -> bool:
    """Whether `clause` covers every example."""
    names = [arg for arg in clause.head.args if arg != "_"]
    are_variables = all(isinstance(name, Var) for name in names)
    return not clause.goals and are_variables and len(set(names)) == len(names)


def reconstruct_tree(clauses: Sequence[LeafClause], head_names: Sequence[str]) -> LabelledTree:
    """Return the tree of a decision list whose last clause is unconditional.

    `head_names` are variable names for the example's arguments.
    """
    pending: list[_Branch] = []
    for clause in clauses:
        branch = _normalize_clause(clause)
        while pending:
            if (match := _find_subsumption(branch.clause, pending[-1].clause)) is None:
                break
            branch.children.insert(0, (pending.pop(), match))
        # `on(A, B) ?` before `on(_, B) ?` is simpler than an equality test below `on(X, B) ?`.
        while branch.children and _is_instance(branch.children[0][0].clause, branch.clause):
            pending.append(branch.children.pop(0)[0])
        pending.append(branch)
    (root,) = pending
    return _label_tree(root, head_names)


def _is_instance(specific: LeafClause, general: LeafClause) -> bool:
    """Whether a clause that `general` subsumes differs only in the arguments of its goals."""
    return specific.head == general.head and 0 < len(general.goals) == len(specific.goals)


def _normalize_clause(clause: LeafClause) -> _Branch:
    """Name every variable, including `_`: V0, V1... in the clause; Local0... in each goal."""
    stems: dict[str, str] = {}
    outer_names: dict[str, str] = {}

    def rename_outer(name: str) -> str:
        if name == "_" or name not in outer_names:
            outer_names[name] = f"V{len(stems)}"
            stems[outer_names[name]] = re.sub(r"^_+|[\d_]+$", "", name)
        return outer_names[name]

    def rename_goal(goal: Term) -> Term:
        local_names, indices = dict[str, str](), count()

        def rename_local(name: str) -> str:
            if name != "_" and name in outer_names:
                return outer_names[name]
            if name == "_" or name not in local_names:
                local_names[name] = f"{_LOCAL_PREFIX}{next(indices)}"
            return local_names[name]

        if goal.name == "aggregate_all" and len(goal.args) == 3:
            renamers = rename_local, rename_local, rename_outer
            texts = map(format_term, goal.args)
            args = (replace_tokens(*pair, "variable") for pair in zip(texts, renamers, strict=True))
            return term(goal.name, *map(Term, args))
        rename = rename_local if goal.name == "\\+" else rename_outer
        return Term(replace_tokens(goal, rename, "variable"))

    head = rename_goal(clause.head)
    return _Branch(LeafClause(head, [*map(rename_goal, clause.goals)], clause.label), stems, [])


def _find_subsumption(general: LeafClause, specific: LeafClause) -> _Substitution | None:
    """Return a substitution under which `specific` implies `general`, or None."""
    initial = _match_term(general.head, specific.head, {})
    stack = [] if initial is None else [(0, initial)]
    for _ in range(_MAX_SUBSUMPTION_STEPS):
        if not stack:
            break
        index, substitution = stack.pop()
        if index == len(general.goals):
            return substitution
        matches = (_match_goal(general.goals[index], goal, substitution) for goal in specific.goals)
        # An injective substitution is tried first, because it needs no equality test.
        extensions = sorted((m for m in matches if m is not None), key=_count_collisions)
        stack += [(index + 1, extension) for extension in reversed(extensions)]
    return None


def _count_collisions(substitution: _Substitution) -> int:
    return len(substitution) - len(set(substitution.values()))


def _match_goal(general: Term, specific: Term, substitution: _Substitution) -> _Substitution | None:
    """Like `_match_term`, but a threshold also matches any stricter threshold."""
    match general.args, specific.args:
        case [left, int() | float() as bound], [other, int() | float() as other_bound] if (
            general.name == specific.name and general.name in _THRESHOLD_OPERATORS
        ):
            is_implied = other_bound >= bound if ">" in general.name else other_bound <= bound
            return _match_term(left, other, substitution) if is_implied else None
    return _match_term(general, specific, substitution)


def _match_term(
    general: Value, specific: Value, substitution: _Substitution
) -> _Substitution | None:
    if _is_outer_variable(general) and _is_local_free(specific):
        extended = {str(general): specific} | substitution
        return extended if extended[str(general)] == specific else None
    if not (isinstance(general, Term) and isinstance(specific, Term) and general.args):
        return substitution if general == specific else None
    if (general.name, len(general.args)) != (specific.name, len(specific.args)):
        return None
    for pair in zip(general.args, specific.args, strict=True):
        if (result := _match_term(*pair, substitution)) is None:
            return None
        substitution = result
    return substitution


def _is_outer_variable(value: Value) -> bool:
    return isinstance(value, Var) and not value.startswith(_LOCAL_PREFIX)


def _is_local_free(value: Value) -> bool:
    names = list_tokens(format_term(value), "variable")
    return not any(name.startswith(_LOCAL_PREFIX) for name in names)


def _substitute(value: Value, substitution: _Substitution) -> Term:
    def replace_variable(name: str) -> str:
        return format_term(substitution.get(name, Var(name)))

    return Term(replace_tokens(format_term(value), replace_variable, "variable"))


def _label_tree(root: _Branch, head_names: Sequence[str]) -> LabelledTree:
    """Give each variable one name in the whole tree, and list the nodes in preorder."""
    stems: dict[str, str] = {}  # by tree variable

    def create_variable(stem: str = "") -> Var:
        variable = Var(f"T{len(stems)}")
        stems[variable] = stem
        return variable

    def format_test(
        parent: _Branch, names: _Substitution, child: _Branch, match: _Substitution
    ) -> tuple[str, _Substitution]:
        """Return the goals that `child` adds to `parent`, and the tree variables of `child`."""
        equalities, child_names = [], dict[str, Value]()
        for variable, value in match.items():
            if isinstance(value, Var) and value not in child_names:
                child_names[value] = names[variable]
            else:
                equalities.append((names[variable], value))
        for variable, stem in child.stems.items():
            name = str(child_names.get(variable) or create_variable())
            child_names[variable], stems[name] = Var(name), stems[name] or stem
        goals = [term("==", left, _substitute(right, child_names)) for left, right in equalities]
        inherited = {_substitute(goal, match) for goal in parent.clause.goals}
        for goal in (goal for goal in child.clause.goals if goal not in inherited):
            variables = dict.fromkeys(list_tokens(goal, "variable"))
            local_names = {v: create_variable() for v in variables if v not in child_names}
            goals.append(_substitute(goal, {**child_names, **local_names}))
        return f"{', '.join(map(_format_literal, goals)) or 'true'} ?", child_names

    head_variables = [create_variable(name.rstrip("0123456789")) for name in head_names]
    root_names: _Substitution = dict(zip(root.stems, head_variables, strict=True))
    nodes: list[LabelledNode] = []
    stack: list[tuple[_Branch, _Substitution, int, tuple[bool, ...]]] = [(root, root_names, 0, ())]
    while stack:
        branch, names, index, outcomes = stack.pop()
        if index == len(branch.children):
            nodes.append(LabelledNode(outcomes, branch.clause.label, True))
            continue
        label, child_names = format_test(branch, names, *branch.children[index])
        nodes.append(LabelledNode(outcomes, label, False))
        stack.append((branch, names, index + 1, (*outcomes, False)))
        stack.append((branch.children[index][0], child_names, 0, (*outcomes, True)))
    title = format_spaced(term(root.clause.head.name, *head_variables))
    return _name_variables(LabelledTree(title, nodes), stems)


def _name_variables(tree: LabelledTree, stems: dict[str, str]) -> LabelledTree:
    """Name variables as `ClauseWriter` does: by stem, numbered if that is shared, or else `_`."""
    texts = [tree.title, tree.title, *(node.label for node in tree.nodes if not node.is_leaf)]
    counts = Counter(*list_tokens(text, "variable") for text in texts)
    named = {name: stems[name] or "X" for name, total in counts.items() if total > 1}
    totals, seen, names = Counter(named.values()), Counter[str](), dict[str, str]()
    for variable, stem in named.items():
        seen[stem] += 1
        names[variable] = f"{stem}{seen[stem]}" if totals[stem] > 1 else stem

    def rename_variables(text: str) -> str:
        return replace_tokens(text, lambda name: names.get(name, "_"), "variable")

    nodes = [n if n.is_leaf else n._replace(label=rename_variables(n.label)) for n in tree.nodes]
    return LabelledTree(rename_variables(tree.title), nodes)


def _format_literal(goal: Value) -> str:
    """Write `goal` with the operators that `ClauseWriter` uses."""
    match goal:
        case Term(name=name, args=[left, right]) if name in _INFIX_OPERATORS:
            return f"{format_spaced(left)} {name} {format_spaced(right)}"
        case Term(name=",", args=[_, _]):
            return format_conjunction([*map(_format_literal, split_conjunction(goal))])
        case Term(name="\\+", args=[inner]):
            return f"\\+ {_format_literal(inner)}"
        case Term(name="aggregate_all" | "distinct", args=[_, *_]):
            return f"{goal.name}({', '.join(map(_format_literal, goal.args))})"
    return format_spaced(goal)
