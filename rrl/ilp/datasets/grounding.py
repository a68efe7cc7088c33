"""The request that has Prolog evaluate background rules into ground facts."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rrl.core.paths import PathLike
from rrl.engine.bridge import send_request
from rrl.engine.prolog import quote_source
from rrl.ilp.modes import ANY_TYPE, COMPARISONS, Mode, Pattern, PredicateKey, flatten_patterns
from rrl.ilp.refinement import Scope
from rrl.logic.terms import Term, Var, term

type Declarations = Mapping[PredicateKey, Sequence[Scope]]


def build_source(path: PathLike, text: str) -> Term:
    return term("-", str(path), Term(quote_source(text, path)))


def build_target(key: PredicateKey, input_types: Mapping[int, str]) -> Term:
    args = [Var(f"T{position}") for position in range(key[1])]
    typed_args = [term("-", name, args[position]) for position, name in input_types.items()]
    return term("target", term(key[0], *args), typed_args)


def collect_patterns(modes: Iterable[Mode]) -> dict[PredicateKey, list[Pattern]]:
    """Group the modes' patterns by relation, marking variables that are already bound as inputs."""
    patterns: dict[PredicateKey, list[Pattern]] = {}
    for mode in modes:
        bound = {arg.name for pattern in mode.trigger for arg in pattern.arguments} - {None}
        for pattern in flatten_patterns(mode.patterns):
            arguments = [a._replace(sign="+") if a.name in bound else a for a in pattern.arguments]
            bound |= {arg.name for arg in arguments} - {None}
            if not (pattern.name in COMPARISONS and len(arguments) == 2):
                patterns.setdefault(pattern.key, []).append(Pattern(pattern.name, tuple(arguments)))
    return patterns


def get_argument_types(types: Declarations, key: PredicateKey) -> list[str]:
    columns = zip(*types.get(key) or [(ANY_TYPE,) * key[1]], strict=True)
    return [names[0] if len(set(names)) == 1 else ANY_TYPE for names in columns]


def _list_input_positions(patterns: list[Pattern]) -> list[tuple[int, ...]]:
    """Return the distinct sets of bound positions. A `+-` argument is both bound and unbound."""
    call_modes = {
        tuple(p for p, arg in enumerate(pattern.arguments) if arg.sign in signs or arg.values)
        for pattern in patterns
        for signs in (["+"], ["+", "+-"])
    }
    return sorted(call_modes)


def request_examples(
    files: Term,
    targets: list[Term],
    modes: Iterable[Mode],
    declarations: Declarations,
    key_positions: Mapping[PredicateKey, int],
) -> dict[str, list[Any]]:
    """Return the rows by tag. `serve_data_request/1` in rrl_examples.pl describes the terms."""
    requests, constants = [], []
    for number, (key, patterns) in enumerate(collect_patterns(modes).items()):
        types = get_argument_types(declarations, key)
        args = [Var(f"W{number}_{p}") for p in range(key[1])]
        typed_args = [term("-", *pair) for pair in zip(types, args, strict=True)]
        call_modes = [[typed_args[p] for p in inputs] for inputs in _list_input_positions(patterns)]
        key_variable = args[key_positions[key]] if key in key_positions else "none"
        requests.append(term("want", term(key[0], *args), key_variable, typed_args, call_modes))
        for pattern in patterns:
            for name, argument in zip(types, pattern.arguments, strict=True):
                constants += [term("-", name, value) for value in argument.values]
    request = term("examples", files, targets, requests, constants)
    rows: dict[str, list[Any]] = defaultdict(list)
    for tag, *row in send_request(f"data({request})"):
        rows[tag].append(row)
    return rows
