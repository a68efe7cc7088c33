"""Policy homomorphisms (Rajendran and Huber): from basic policies to general policies."""

from rrl.skills.homomorphisms.checks import AbstractPolicy as AbstractPolicy
from rrl.skills.homomorphisms.checks import Violation as Violation
from rrl.skills.homomorphisms.checks import check_approximate as check_approximate
from rrl.skills.homomorphisms.checks import check_exact as check_exact
from rrl.skills.homomorphisms.checks import check_goal_based as check_goal_based
from rrl.skills.homomorphisms.general import NoGeneralPolicyError as NoGeneralPolicyError
from rrl.skills.homomorphisms.general import extract as extract
from rrl.skills.homomorphisms.general import task_types as task_types
from rrl.skills.homomorphisms.general import violations as violations
from rrl.skills.homomorphisms.policies import GoalPolicy as GoalPolicy
from rrl.skills.homomorphisms.policies import goal_policy as goal_policy
