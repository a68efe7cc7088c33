"""Abstraction, which discards information, and generalisation, which is reversible."""

from rrl.skills.abstraction.descriptions import Description as Description
from rrl.skills.abstraction.descriptions import describe as describe
from rrl.skills.abstraction.generalisation import Generalisation as Generalisation
from rrl.skills.abstraction.irrelevance import PolicyIrrelevance as PolicyIrrelevance
from rrl.skills.abstraction.minimisation import Minimised as Minimised
from rrl.skills.abstraction.minimisation import minimise as minimise
from rrl.skills.abstraction.minimisation import object_types as object_types
from rrl.skills.abstraction.operators import Abstraction as Abstraction
from rrl.skills.abstraction.operators import co_domain_hiding as co_domain_hiding
from rrl.skills.abstraction.operators import co_domain_reduction as co_domain_reduction
from rrl.skills.abstraction.operators import domain_aggregation as domain_aggregation
from rrl.skills.abstraction.operators import domain_hiding as domain_hiding
from rrl.skills.abstraction.operators import domain_reduction as domain_reduction
from rrl.skills.abstraction.world import Abstracted as Abstracted
from rrl.skills.abstraction.world import Lifted as Lifted
