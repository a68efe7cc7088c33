"""The language bias defined by typed signatures, without mode declarations."""

from collections.abc import Iterable, Iterator

import numpy as np

from rrl.ilp.bias import OUT_OF_SCOPE, LanguageBias, is_threshold
from rrl.ilp.facts import EncodedExamples
from rrl.ilp.nodes import NodeTest
from rrl.ilp.refinement import Extension, RefinementOperator, Scope, get_numeric_type, is_number
from rrl.ilp.thresholds import select_thresholds
from rrl.logic.queries import Atom, Comparison, Constant, Count, Negation, Query
from rrl.logic.signatures import NUMBER, Relation, TypeHierarchy
from rrl.storage.schema import checkpointed

MAX_EXTENSIONS = 4000  # for each scope
_COUNT_THRESHOLDS = (2, 3, 4, 5, 6, 8, 11, 16, 23, 32, 64, 128, 256, 1024)
_THRESHOLD_SAMPLE_SIZE = 300


@checkpointed("typed_bias", "_operator lookahead _bins _count_thresholds _has_identical_facts")
class TypedBias(LanguageBias):
    """Every literal that the types allow: relations, their negations, equality, comparisons of
    numbers with each other and with up to `bins` thresholds, and counts.
    """

    def __init__(
        self,
        head: Iterable[str],
        relations: Iterable[Relation],
        types: TypeHierarchy | None = None,
        *,
        counts: bool = True,
        lookahead: int = 1,
        bins: int = 16,
    ) -> None:
        self._operator = RefinementOperator(relations, types, counts=counts)
        super().__init__(tuple(head), self._operator.relations)
        self.lookahead, self._bins = lookahead, bins
        self._count_thresholds: tuple[int, ...] = ()
        self._has_identical_facts = False

    def set_signatures(
        self, head: Scope, relations: Iterable[Relation], types: TypeHierarchy
    ) -> None:
        """Replace the signatures. Earlier relations are retained for formatting existing tests."""
        old = self._operator
        new = RefinementOperator(relations, types, counts=old.counts)
        if (head, new.relations, types) != (self.head, old.relations, old.types):
            self.head, self._operator = head, new
            self.relations = {**self.relations, **new.relations}
            self._compiled_extensions.clear()

    def adapt(self, examples: EncodedExamples) -> None:
        sample = examples.sample(_THRESHOLD_SAMPLE_SIZE)
        facts = sample.collect_facts()
        numbers = np.frombuffer(examples.store.numbers)
        values = {NUMBER: numbers[sample.heads].ravel()}
        for key, relation in self._operator.relations.items():
            for position in (p for p, name in enumerate(relation.types) if name == NUMBER):
                if key in facts:
                    values[get_numeric_type(relation, position)] = numbers[facts[key][:, position]]
        thresholds = {name: select_thresholds(data, self._bins) for name, data in values.items()}
        # Count thresholds are never removed, so that a stream rarely recompiles extensions.
        max_count = max((2 * examples.max_block_size, *self._count_thresholds))
        counts = tuple(count for count in _COUNT_THRESHOLDS if count <= max_count)
        # If all examples have the same facts, only a test of an argument discriminates.
        has_identical_facts = not (np.ptp(examples.shared) or np.ptp(examples.local))
        old, previous = self._operator, (self._count_thresholds, self._has_identical_facts)
        if thresholds != old.thresholds or (counts, has_identical_facts) != previous:
            relations = old.relations.values()
            self._operator = RefinementOperator(relations, old.types, thresholds, old.counts)
            self._count_thresholds, self._has_identical_facts = counts, has_identical_facts
            self._compiled_extensions.clear()

    def list_extensions(self, scope: Scope) -> list[Extension]:
        width, refine = len(self.head), self._operator.list_extensions
        head_variables, existential = tuple(range(width)), tuple(range(width, len(scope)))
        if not existential:
            bases = refine(scope, head_variables) if head_variables else []
            bases = bases + ([] if self._has_identical_facts else refine(scope, ()))
            # At the root, a negative literal only swaps the branches.
            bases = [base for base in bases if not _is_negative(base.literals[0])]
        else:
            existential = tuple(v for v in existential if scope[v] != OUT_OF_SCOPE)
            bases = refine(scope, existential) if existential else []
        extensions = [*self._add_comparisons(base, scope) for base in bases]
        if head_variables and any(is_number(scope[v]) for v in existential):
            for base in refine(scope, head_variables):
                extensions += _compare_new_numbers(base, len(scope), existential)
        return extensions[:MAX_EXTENSIONS]

    def _add_comparisons(self, extension: Extension, old_scope: Scope) -> Iterator[Extension]:
        """Yield `extension`, and each comparison of a number that it introduces."""
        literals, scope = extension
        if isinstance(literals[0], Count):
            for count in self._count_thresholds:
                comparison = Comparison(">=", len(old_scope), Constant(count))
                yield Extension((*literals, comparison), (*old_scope, OUT_OF_SCOPE))
            return
        yield extension
        for variable in range(len(old_scope), len(scope)):
            for test in self._operator.generate_thresholds(scope, variable):
                yield Extension((*literals, test), scope)
        yield from _compare_new_numbers(extension, len(old_scope), range(len(old_scope)))

    def optimize_extension(self, extension: Extension) -> Query:
        # Chain the lower thresholds, so that a failure at 2 skips the comparison with 3.
        first, last = extension.literals[0], extension.literals[-1]
        if not isinstance(first, Count) or not isinstance(last, Comparison):
            return extension.literals
        lower = (Constant(count) for count in self._count_thresholds if (count,) <= last.right)  # type: ignore[operator]
        return (first, *(Comparison(">=", first.variable, count) for count in lower))

    def is_tunable(self, test: NodeTest) -> bool:
        last, follows_count = test.query[-1], isinstance(test.query[-2:][0], Count)
        return is_threshold(last) and not (follows_count and last.right in _EXACT_COUNTS)


_EXACT_COUNTS = [Constant(count) for count in _COUNT_THRESHOLDS if count + 1 in _COUNT_THRESHOLDS]


def _is_negative(literal: object) -> bool:
    operator = literal.operator if isinstance(literal, Comparison) else None
    return isinstance(literal, Negation) or operator in ("\\==", "=<", "<")


def _compare_new_numbers(
    extension: Extension, scope_size: int, others: Iterable[int]
) -> Iterator[Extension]:
    """Yield `extension` with each new number compared to a variable of its type in `others`."""
    literals, scope = extension
    for new in range(scope_size, len(scope)):
        if isinstance(literals[0], Atom) and is_number(scope[new]):
            for old in (v for v in others if scope[v] in (scope[new], NUMBER)):
                for test in (Comparison(op, new, old) for op in ("<", ">", "=:=")):
                    yield Extension((*literals, test), scope)
