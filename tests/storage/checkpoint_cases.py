"""The learners whose checkpoints are stored in tests/samples, built from documented names.

`CASES` maps a sample's name to `function(checkpoint, episodes)`, which builds the learner and calls
`learn`. The `subclass-*` samples refer to the classes here as `checkpoint_cases:NAME`.
"""

import shutil
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import rrl
from rrl.agents.dyna import DynaQ
from rrl.agents.fitted_q import FittedQ
from rrl.agents.registry import LEARNERS
from rrl.agents.td import QLearning, Sarsa
from rrl.core.exploration import Boltzmann, EpsilonGreedy, Uniform
from rrl.core.interfaces import Policy, QFunction
from rrl.skills.abstraction import Abstracted, Abstraction, Generalisation, Lifted, co_domain_hiding
from rrl.skills.hierarchy import Hierarchy, Hsmq, Subtask
from rrl.skills.options import OptionWorld
from rrl.skills.rules import RuleOptions
from rrl.skills.smdp import SmdpQLearning
from rrl.transfer.advice import Demonstration, Following, ValueBonus, extra_action
from rrl.transfer.calibration import Calibrated
from rrl.transfer.choice import MappingChoice
from rrl.transfer.guard import Guard
from rrl.transfer.instances import InstanceTransfer
from rrl.transfer.macros import Macro
from rrl.transfer.portable import Event, EventOption, practising
from rrl.transfer.relational import learn_rules
from rrl.transfer.reuse import QValueReuse
from rrl.transfer.rules import record, summarise
from rrl.transfer.samples import collect
from rrl.transfer.soft import SoftHomomorphism
from rrl.transfer.value_function import transfer_values
from rrl.values.cmac import Cmac
from rrl.values.readings import Readings
from rrl.values.table import Table
from rrl.worlds.gold_mine import MOVES, GoldMine
from rrl.worlds.gym import from_gymnasium
from rrl.worlds.joust import KnightsJoust
from rrl.worlds.lightworld import Lightworld
from rrl.worlds.mountain_car import MountainCar
from rrl.worlds.problems import Problems
from rrl.worlds.river import River
from rrl.worlds.soccer import BreakAway, HandCoded, Keepaway

SAMPLES = Path(__file__).resolve().parents[1] / "samples"

CASES = {}
SAVE_AFTER = {}  # the minimum episode count at which each checkpoint is written
ROOM = "######\n#>...#\n#....G\n######\n"


def register_case(name, build, *, save_after=4, sizes=None):
    def learn(checkpoint, episodes):
        return build().learn(sizes=sizes, episodes=episodes, checkpoint=checkpoint)

    CASES[name], SAVE_AFTER[name] = learn, save_after


def define_case(name, **options):
    return lambda build: register_case(name, build, **options) or build


def load_corridor():
    return rrl.Domain((SAMPLES / "corridor.pl").read_text(), "corridor")


def make_cmac(world):
    return Cmac(world, tilings=2, tiles=3)


def make_soccer_cmac(game):
    return Cmac(game, **game.tiling | {"tilings": 2})


# Skills

SKILL_FILES = {
    "option": {"option_v1.pl": "achieve_clear"},
    "nested-options": {"option_v1.pl": "achieve_clear", "option_calling_v1.pl": "achieve_on"},
    "homomorphism": {"homomorphism_v1.pl": "reach"},
}


def learn_with_skills(learner_name, kind, checkpoint, episodes):
    with TemporaryDirectory() as directory, chdir(directory):
        Path("skills").mkdir()  # relative, so that no checkpoint contains an absolute path
        for sample, skill_name in SKILL_FILES[kind].items():
            shutil.copy(SAMPLES / sample, f"skills/{skill_name}.pl")
        if kind == "homomorphism":
            Path("room.map").write_text(ROOM)
            domain = rrl.load("grid/reach")
            problems, sizes = [domain.problem("room.map")], None
        else:
            domain, problems, sizes = rrl.load("blocks/on"), (), [3]
        learner = rrl.with_skills(learner_name, domain, "skills")
    return learner.learn(problems, sizes=sizes, episodes=episodes, checkpoint=checkpoint)


for _learner_name in ("relational", "tg", "q"):
    for _kind in SKILL_FILES:
        _name = f"skills-{_learner_name}-{_kind}"
        CASES[_name], SAVE_AFTER[_name] = partial(learn_with_skills, _learner_name, _kind), 6


def load_options(domain):
    with chdir(SAMPLES):
        return RuleOptions(domain, [rrl.Skill.load("option_v1.pl")])


@define_case("smdp-rule-options", sizes=[3])
def build_smdp():
    domain = rrl.load("blocks/on")
    return SmdpQLearning(domain, options=[load_options(domain)])


@define_case("option-world", sizes=[3])
def build_option_world():
    domain = rrl.load("blocks/on")
    return QLearning(OptionWorld(domain, [load_options(domain)]))


# Relational learners


def make_builder(learner_name, domain_name, **settings):
    return lambda: rrl.make_learner(learner_name, rrl.load(domain_name), **settings)


register_case(
    "relational-blocks-on", make_builder("relational", "blocks/on"), sizes=[4], save_after=30
)
register_case("relational-network", make_builder("relational", "network"), sizes=[3])  # stochastic
register_case("tg-blocks", make_builder("tg", "blocks/on"), sizes=[3], save_after=25)
register_case(
    "tg-blocks-revise", make_builder("tg", "blocks/stack", revise=True), sizes=[4], save_after=20
)
for _learner_name in ("rib", "kbr", "boosted"):
    register_case(
        f"{_learner_name}-blocks",
        make_builder(_learner_name, "blocks/unstack"),
        sizes=[3],
        save_after=10,
    )


# Advice and transfer


def summarise_joust(joust):
    return summarise(joust, Sarsa(joust).learn(episodes=60).policy, episodes=10)


@define_case("advice-demonstration")
def build_demonstration():
    game = Keepaway(3, 2)
    learner_policy = EpsilonGreedy(make_soccer_cmac(game), 0.1)
    return Sarsa(game, exploration=Demonstration(HandCoded(game), learner_policy, episodes=6))


@define_case("advice-value-bonus")
def build_value_bonus():
    game = Keepaway(3, 2)
    return Sarsa(game, q=ValueBonus(game, HandCoded(game), make_soccer_cmac(game), bonus=10))


@define_case("advice-extra-action")
def build_extra_action():
    game = Keepaway(3, 2)
    exploration = Demonstration(Following(), EpsilonGreedy(make_soccer_cmac(game), 0.1), episodes=6)
    return Sarsa(extra_action(game, HandCoded(game)), exploration=exploration)


@define_case("joust-value-bonus")
def build_joust_value_bonus():
    joust = KnightsJoust()
    return Sarsa(joust, q=ValueBonus(joust, summarise_joust(joust), Table(), bonus=10))


@define_case("advice-lifted-rules")
def build_lifted_rules():
    from rrl.experiments.published.rule_transfer import MAPPING

    joust, game = KnightsJoust(), Keepaway(3, 2)
    advice = Lifted(summarise_joust(joust), rrl.TaskMapping.from_rules(game, joust, MAPPING))
    q = ValueBonus(game, advice, make_soccer_cmac(game), bonus=10)
    return Sarsa(game, exploration=Demonstration(advice, EpsilonGreedy(q, 0.01), episodes=6))


@define_case("advice-first-order-rules")
def build_first_order_rules():
    target = Keepaway(4, 3)
    rules = learn_rules(Keepaway(3, 2), rounds=1, episodes=30, leaves=3).on(target)
    learner_policy = EpsilonGreedy(make_soccer_cmac(target), 0.1)
    return Sarsa(target, exploration=Demonstration(rules, learner_policy, episodes=6))


@define_case("advice-macro")
def build_macro():
    source, target = BreakAway(2, 1), BreakAway(3, 2)
    macro = Macro.fit(source, record(source, Uniform(), episodes=200))
    learner_policy = EpsilonGreedy(make_soccer_cmac(target), 0.02)
    return Sarsa(target, exploration=Demonstration(macro.on(target), learner_policy, episodes=6))


@define_case("advice-rule-policy", sizes=[3])
def build_rule_policy_advice():
    domain = rrl.load("blocks/on")
    with chdir(SAMPLES):
        advice = rrl.load_policy("policy_v1.pl", domain)
    return QLearning(
        domain, exploration=Demonstration(advice, EpsilonGreedy(Table(), 0.1), episodes=6)
    )


@define_case("instance-transfer", save_after=2)
def build_instance_transfer():
    river, others = River(currents=(0.04, -0.04)), [River((0.04,)), River((-0.04,))]
    transfer = InstanceTransfer(river, [(other, collect(other, 100)) for other in others])
    samples = collect(river, 30)
    return FittedQ(river, q=make_cmac(river), iterations=5).fit(
        samples + transfer.by_region(samples)
    )


@define_case("readings-portable-option", save_after=2)
def build_portable_option():
    world = Lightworld(1)
    event = Event(
        "door", awaited=lambda at: at.door_open, happened=lambda at, after: after.room > at.room
    )
    return Sarsa(practising(world, [EventOption(world, event, Readings(), world.senses)]))


@define_case("readings-direct")
def build_readings():
    return Sarsa(River(), q=Readings(), trace_decay=0.5)


def load_car_transfer():
    source, target = MountainCar(2), MountainCar(3)
    source_q = Sarsa(source, q=make_cmac(source)).learn(episodes=1).q
    with chdir(SAMPLES):
        return target, source_q, rrl.TaskMapping.load(target, source, "mapping_v1.pl")


@define_case("soft-homomorphism-rule-mapping", save_after=1)
def build_soft_homomorphism():
    target, source_q, mapping = load_car_transfer()
    return Sarsa(
        target, q=SoftHomomorphism(target, source_q, [mapping], make_cmac(target)), trace_decay=0.5
    )


@define_case("mapping-choice-rule-mapping", save_after=1)
def build_mapping_choice():
    target, source_q, mapping = load_car_transfer()
    return MappingChoice(Sarsa(target, q=make_cmac(target)), source_q, [mapping])


@define_case("guard-copied-values")
def build_guard():
    from rrl.experiments.published.keepaway import MAPPING

    source, target = Keepaway(3, 2), Keepaway(4, 3)
    source_q = Sarsa(source, q=make_soccer_cmac(source)).learn(episodes=2).q
    mapping = rrl.TaskMapping.from_rules(target, source, MAPPING)
    copied = transfer_values(source_q, mapping, make_soccer_cmac(target))
    return Guard(Calibrated(Sarsa(target, q=copied), 3), Sarsa(target, q=make_soccer_cmac(target)))


# Abstraction and hierarchy


def make_abstraction():
    return Abstraction(co_domain_hiding(lambda column: column.startswith(("colour", "size"))))


def make_abstracted_world():
    return Abstracted(Problems(rrl.load("blocks/stack"), sizes=[3]), make_abstraction())


register_case("abstracted-q", lambda: QLearning(make_abstracted_world()))
register_case("abstracted-dyna-q", lambda: DynaQ(make_abstracted_world()))
register_case(
    "generalisation",
    lambda: QLearning(rrl.load("blocks/stack"), q=Generalisation(make_abstraction())),
    sizes=[3],
)
register_case(
    "boltzmann-table",
    lambda: Sarsa(load_corridor(), exploration=Boltzmann(Table(), temperature=0.5, decay=0.9)),
    sizes=[4],
)


@define_case("hsmq-python-hierarchy", save_after=1)
def build_hsmq():
    tasks = Hierarchy(
        Subtask("root", ["cross"], actions=MOVES),
        Subtask("cross", actions=MOVES, end=lambda scene: scene.agent[0] < 6),
    )
    return Hsmq(GoldMine(), hierarchy=tasks, bootstrap=True)


@define_case("hsmq-corridor-hierarchy", sizes=[4])
def build_corridor_hsmq():
    moves = [rrl.term("go", cell) for cell in range(1, 5)]
    tasks = Hierarchy(
        Subtask("root", ["cross"], actions=moves),
        Subtask("cross", actions=moves, end=lambda state: "at(3)" in state),
    )
    return Hsmq(load_corridor(), hierarchy=tasks, bootstrap=True)


# User subclasses with extra fields


class CountingLearner(QLearning):
    def __init__(self, world):
        super().__init__(world, epsilon=0.3)
        self.visit_counts = {}

    def observe(self, step):
        self.visit_counts[step.state] = self.visit_counts.get(step.state, 0) + 1
        super().observe(step)


class AveragingQ(QFunction):
    def __init__(self):
        self.totals, self.update_counts = {}, {}

    def values(self, state, actions):
        return [
            self.totals.get((state, a), 0.0) / self.update_counts.get((state, a), 1)
            for a in actions
        ]

    def update(self, examples):
        for state, action, target in examples:
            self.totals[state, action] = self.totals.get((state, action), 0.0) + target
            self.update_counts[state, action] = self.update_counts.get((state, action), 0) + 1


class CountingTable(Table):
    def __init__(self):
        super().__init__(step_size=0.5)
        self.example_count = 0

    def update(self, examples):
        self.example_count += len(examples)
        super().update(examples)


class AnnealedPolicy(Policy):
    def __init__(self, q):
        self.q, self.episode_count = q, 0

    def begin(self, state):
        self.episode_count += 1

    def probabilities(self, state, actions):
        values, epsilon = list(self.q.values(state, actions)), self.episode_count**-0.25
        best_index = values.index(max(values))
        return [
            epsilon / len(actions) + (1 - epsilon) * (i == best_index) for i in range(len(actions))
        ]


class CountingEpsilonGreedy(EpsilonGreedy):
    def __init__(self, q):
        super().__init__(q, 0.3)
        self.episode_count = 0

    def begin(self, state):
        self.episode_count += 1
        super().begin(state)


class CountingRelationalLearner(rrl.RelationalQLearning):
    def __init__(self, domain):
        super().__init__(domain)
        self.progress_count = 0

    def learn(self, *problems, **options):
        def count_progress(_):
            self.progress_count += 1

        return super().learn(*problems, callback=count_progress, **options)


register_case("subclass-learner", lambda: CountingLearner(load_corridor()), sizes=[4])
# The saved rules of this case contain a ranking (order_by).
register_case(
    "subclass-relational", lambda: CountingRelationalLearner(rrl.load("blocks/stack")), sizes=[4]
)
register_case("subclass-q-function", lambda: QLearning(load_corridor(), q=AveragingQ()), sizes=[4])
register_case("subclass-table", lambda: QLearning(load_corridor(), q=CountingTable()), sizes=[4])
register_case(
    "subclass-policy",
    lambda: Sarsa(load_corridor(), exploration=AnnealedPolicy(Table())),
    sizes=[4],
)
register_case(
    "subclass-epsilon-greedy",
    lambda: Sarsa(load_corridor(), exploration=CountingEpsilonGreedy(Table())),
    sizes=[4],
)


# Every registered learner in one domain. A variant, after a plus, brings in further classes.


def learn_registered(name, checkpoint, episodes):
    source = (SAMPLES / "corridor.pl").read_text().replace("[at(1),", "[at(1), turn(me),")
    source += "\nfluent(turn(walker)). constant(me, walker).\n"
    source += "subtask(root, [walk]). subtask(walk, [go(_)]).\n"
    name, _, variant = name.partition("+")
    world, sizes = rrl.Domain(source, "corridor"), [4]
    if variant == "continuous":
        world, sizes = from_gymnasium("CartPole-v1", success=lambda reward: True), None
    if name == "transfer":
        source_q, mapping = Cmac(world, 2, 2, initial=9), rrl.TaskMapping.by_name(world, world)
        reusing = Sarsa(world, q=QValueReuse(source_q, mapping, Cmac(world, 2, 2)))
        soft = Sarsa(world, q=SoftHomomorphism(world, source_q, [mapping], Cmac(world, 2, 2)))
        learner = Guard(Calibrated(reusing, 5), MappingChoice(soft, source_q, [mapping]))
    else:
        settings = {
            "boltzmann": {"temperature": 1.0},
            "continuous": {"q": "cmac", "planning_steps": 1},
        }
        learner = rrl.make_learner(name, world, **settings.get(variant, {}))
    return learner.learn(sizes=sizes, episodes=episodes, checkpoint=checkpoint)


REGISTERED = [name for name in LEARNERS if not name.endswith("-iteration")]
REGISTERED += ["tg+boltzmann", "dyna-q+continuous", "transfer+continuous"]
for _name in REGISTERED:
    CASES[_name], SAVE_AFTER[_name] = partial(learn_registered, _name), 3
