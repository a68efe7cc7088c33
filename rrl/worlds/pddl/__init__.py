"""Translation of PDDL and PPDDL into rrl's Prolog domain language."""

from rrl.worlds.pddl.conversion import convert
from rrl.worlds.pddl.domain import PddlDomain, load_pddl

__all__ = ["PddlDomain", "convert", "load_pddl"]
