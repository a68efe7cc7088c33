"""Task hierarchies, and HSMQ, which learns all their levels simultaneously."""

from rrl.skills.hierarchy.hsmq import Hsmq
from rrl.skills.hierarchy.policy import HierarchicalPolicy, load_hierarchical_policy
from rrl.skills.hierarchy.tasks import Hierarchy, Subtask

__all__ = ["HierarchicalPolicy", "Hierarchy", "Hsmq", "Subtask", "load_hierarchical_policy"]
