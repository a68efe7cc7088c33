"""Language bias: the space of tests that a tree may use.

A test is a self-contained query, so its coverage is independent of the node. The candidates at a
node are those of the root, plus the extensions of each ancestor test that succeeded. Extensions
depend only on the types of the variables in scope, and are compiled once for each scope.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, TypeGuard

import numpy as np

from rrl.ilp.facts import EncodedExamples
from rrl.ilp.matcher import QueryPack
from rrl.ilp.nodes import Floats, NodeTest
from rrl.ilp.refinement import Extension, Scope
from rrl.logic.queries import Comparison, Constant, Query, Relations
from rrl.storage.schema import checkpointed

OUT_OF_SCOPE = "spent:"  # the type of a variable that no later literal may use


class CompiledExtensions(NamedTuple):
    items: Sequence[Extension]
    pack: QueryPack
    lengths: Floats


@checkpointed("language_bias", "head relations")
class LanguageBias(ABC):
    """`head` has the types of an example's arguments, and `relations` is keyed by name and arity.

    A test's score is multiplied by `length_discount` for each literal, to favour short tests.
    """

    length_discount = 0.9
    lookahead = 0  # the number of leading literals that may serve only to introduce variables
    allows_joins = False  # whether an extension may join the variables of two tests

    def __init__(self, head: Scope, relations: Relations) -> None:
        self.head, self.relations = head, relations

    @cached_property
    def _compiled_extensions(self) -> dict[tuple[Scope, int], CompiledExtensions]:
        return {}

    @abstractmethod
    def list_extensions(self, scope: Scope) -> Sequence[Extension]:
        """Return the extensions that use a non-head variable; without any, the root's tests."""

    def get_root_query(self) -> Extension:
        """Return the literals that every test begins with, and their scope."""
        return Extension((), self.head)

    def adapt(self, examples: EncodedExamples) -> None:  # noqa: B027
        """Derive thresholds and constants from the training examples."""

    def is_allowed(self, path: Sequence[NodeTest], test: NodeTest) -> bool:
        """Whether `test` may be used below the yes-branches of the tests in `path`."""
        return True

    def is_tunable(self, test: NodeTest) -> bool:
        """Whether the test ends in a threshold that `tune_threshold` may optimise."""
        return False

    def optimize_extension(self, extension: Extension) -> Query:
        """Return literals that are equivalent to those of `extension` and may match faster."""
        return extension.literals

    def list_joins(self, scope: Scope, boundary: int) -> Sequence[Extension]:
        """Return the extensions that use non-head variables from both sides of `boundary`."""
        return ()

    def compile_extensions(self, scope: Scope, boundary: int = 0) -> CompiledExtensions:
        """Return the cached pack of the extensions of `scope`, or of its joins at `boundary`."""
        if (key := (scope, boundary)) not in self._compiled_extensions:
            items = self.list_joins(scope, boundary) if boundary else self.list_extensions(scope)
            lengths = np.array([compute_length(extension.literals) for extension in items], float)
            pack = QueryPack(len(scope), map(self.optimize_extension, items))
            self._compiled_extensions[key] = CompiledExtensions(items, pack, lengths)
        return self._compiled_extensions[key]


def compute_length(query: Query) -> float:
    """Return the number of literals, counting a threshold comparison as 0.5."""
    return sum(0.5 if is_threshold(literal) else 1 for literal in query)


def is_threshold(literal: object) -> TypeGuard[Comparison]:
    if type(literal) is not Comparison:
        return False
    return literal.operator in (">=", "<", ">", "=<") and type(literal.right) is Constant
