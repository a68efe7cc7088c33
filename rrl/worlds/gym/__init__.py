"""Gymnasium adapters. Importing this package registers rrl's domains as environments."""

import gymnasium

from rrl.worlds.domain_files import list_builtin_domains
from rrl.worlds.gym.env import DomainEnv
from rrl.worlds.gym.facts import FactDomain
from rrl.worlds.gym.world import GymWorld, from_gymnasium

__all__ = ["DomainEnv", "FactDomain", "GymWorld", "from_gymnasium"]

_ENTRY_POINT = "rrl.worlds.gym.env:DomainEnv"
gymnasium.register("rrl/Domain-v0", _ENTRY_POINT, kwargs={"domain": "blocks/on"})
for _name in list_builtin_domains():
    gymnasium.register(f"rrl/{_name.replace('/', '-')}-v0", _ENTRY_POINT, kwargs={"domain": _name})
