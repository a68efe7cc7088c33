import pickle
from pathlib import Path

import pytest

import rrl
from rrl.agents.planner import ValueIteration
from rrl.core.objective import Objective

LIBRARY = Path(__file__).parents[2] / "examples" / "library"
DOMAIN, PROBLEM = ((LIBRARY / f"{name}.pddl").read_text() for name in ("domain", "small-2"))


def make_problem(objects="", init="", goal="(or)", extra_sections=""):
    sections = f"(:objects {objects}) (:init {init}) (:goal {goal}) {extra_sections}"
    return f"(define (problem p) (:domain d) {sections})"


def get_legal_actions(domain, state):
    return {domain.format_action(action): action for action in domain.actions(state)}


def apply_plan(domain, state, *lines):
    for line in lines:
        step = domain.step(state, get_legal_actions(domain, state)[line])
        state = step.state
    return step


def test_strips_translates_to_plain_clauses():
    lines = rrl.load(LIBRARY / "domain.pddl").source.splitlines()
    assert "fluent(lies_at(book, place))." in lines
    assert "legal(walk(From, To)) :- librarian_at(From), place(To), \\+ librarian_at(To)." in lines
    assert "effect(walk(From, To), [del(librarian_at(From)), add(librarian_at(To))])." in lines
    assert "wanted(lies_at(X, Y)) :- goal_lies_at(X, Y)." in lines
    assert not any("object" in line for line in lines)


@pytest.mark.parametrize(
    "reformat",
    [
        str.upper,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", " ; (café) :init\n\n").replace("  ", "\t"),
        lambda text: text.replace(" (", "(").replace(" - ", " -").replace(" ?", "?"),
        lambda text: text.replace("(:requirements :strips :typing :negative-preconditions)", ""),
        lambda text: '(in-package "PDDL")\n' + text,
        lambda text: text.replace("(:init", "(:requirements :adl) (:init (not (carrying book1))"),
    ],
)
def test_translation_ignores_formatting(load_task, reformat):
    expected_domain, expected_state = load_task(DOMAIN, PROBLEM)
    domain, state = load_task(reformat(DOMAIN), reformat(PROBLEM))
    assert (domain.source, state) == (expected_domain.source, expected_state)


def test_domain_file_may_embed_a_problem(load_task):
    domain, state = load_task(PROBLEM + DOMAIN, DOMAIN + PROBLEM)
    assert domain.get_default_problems() == [state] == [load_task(DOMAIN, PROBLEM)[1]]


def test_pickled_domain_reads_problems_and_formats_actions(load_task):
    domain, state = load_task(DOMAIN + PROBLEM, PROBLEM)
    copy = pickle.loads(pickle.dumps(domain))
    assert copy.get_default_problems() == [copy.problem(LIBRARY / "small-2.pddl")] == [state]
    assert "(walk desk shelf1)" in get_legal_actions(copy, state)


def test_plan_syntax_round_trips(load_task, tmp_path):
    domain, _ = load_task(DOMAIN, PROBLEM)
    (tmp_path / "p.plan").write_text("(PICK-UP book-1 desk)\n; cost = 1\n")
    [action] = domain.read_plan(tmp_path / "p.plan")
    assert action == "pick_up('book-1',desk)"
    assert domain.format_action(action) == "(pick-up book-1 desk)"
    assert action == domain.parse_action("(Pick-Up book-1 DESK)") == domain.parse_action(action)


@pytest.mark.parametrize("arity", range(4))
@pytest.mark.parametrize(
    "name",
    [
        *("number", "length", "close", "open", "call", "is", "table", "dynamic", "halt", "true"),
        *("legal", "goal", "wanted", "failed", "problem", "action", "static", "goal_met"),
        *("member", "last", "chance", "assign", "increase", "domain", "either", "goal_reward"),
        *("option", "estimate"),
    ],
)
def test_reserved_name_is_valid_in_every_namespace(load_task, name, arity):
    """`name` names a type, a constant, a predicate, an action and a variable."""
    typed = " ".join(f"?{name}{i} - {name}" for i in range(arity))
    args = " ".join(f"?{name}{i}" for i in range(arity))
    ground = " ".join([name] * (arity + 1))
    domain, state = load_task(
        f"""(define (domain d) (:types {name}) (:constants {name} - {name})
        (:predicates ({name} {typed}))
        (:action {name} :parameters ({typed})
         :precondition (and (not ({name} {args})) (exists (?x - {name}) (= ?x {name})))
         :effect (forall (?y - {name}) (when (= {name} ?y) ({name} {args})))))""",
        make_problem(goal=f"({ground})"),
    )
    assert domain.deterministic
    assert apply_plan(domain, state, f"({ground})").success


def test_hyphenated_and_underscored_names_do_not_collide(load_task):
    domain, state = load_task(
        """(define (domain d) (:predicates (a-b ?x) (a_b ?x) (goal_a_b ?x))
        (:action x-y :parameters (?o-p ?o_p) :precondition (and (a-b ?o-p) (a_b ?o_p)) :effect ())
        (:action x_y :parameters (?o) :precondition (goal_a_b ?o) :effect (a_b ?o)))""",
        make_problem("c-d c_d 1 é", "(a-b c-d) (a_b c_d) (goal_a_b 1) (goal_a_b é)", "(a_b é)"),
    )
    assert set(get_legal_actions(domain, state)) == {"(x-y c-d c_d)", "(x_y 1)", "(x_y é)"}
    assert not apply_plan(domain, state, "(x_y 1)").success
    assert apply_plan(domain, state, "(x_y é)").success


def test_types_restrict_action_arguments(load_task):
    domain, state = load_task(
        """(define (domain d) (:types van bike - ride van - box ride box - thing rock unused)
        (:predicates (seen ?x - van) (small ?x - (either bike rock)))
        (:action pack :parameters (?x - box))
        (:action look :parameters (?x - ride) :effect (seen ?x))
        (:action lift :parameters (?x - thing) :precondition (small ?x)))""",
        make_problem("v - van b - bike r - rock u - unused", "(small b) (small r)", "(seen b)"),
    )
    assert set(get_legal_actions(domain, state)) == {"(pack v)", "(look v)", "(look b)", "(lift b)"}
    assert apply_plan(domain, state, "(look b)").success
    assert "unused" not in domain.source


def test_universal_goal_is_grounded_to_goal_atoms(load_task):
    domain, state = load_task(
        """(define (domain d) (:predicates (hungry ?x) (fed ?x))
        (:action feed :parameters (?x) :effect (fed ?x)))""",
        make_problem(
            "a b c", "(hungry a) (hungry c)", "(forall (?x) (imply (hungry ?x) (fed ?x)))"
        ),
    )
    assert domain.query(state, "wanted(fed(X))") == [{"X": "a"}, {"X": "c"}]


def test_each_grounding_of_a_goal_has_a_separate_witness(load_task):
    domain, state = load_task(
        """(define (domain d) (:predicates (likes ?x ?y))
        (:action like :parameters (?x ?y) :effect (likes ?x ?y)))""",
        make_problem("a b", "(likes a b)", "(forall (?x) (exists (?y) (likes ?x ?y)))"),
    )
    assert apply_plan(domain, state, "(like b a)").success
    assert not apply_plan(domain, state, "(like a a)").success


def test_recursive_derived_predicate_is_recomputed_on_cyclic_data(load_task):
    domain, state = load_task(
        """(define (domain d) (:predicates (link ?x ?y) (reach ?x ?y))
        (:derived (reach ?x ?y) (or (link ?x ?y) (exists (?z) (and (reach ?x ?z) (link ?z ?y)))))
        (:action cut :parameters (?x ?y) :precondition (link ?x ?y) :effect (not (link ?x ?y))))""",
        make_problem("a b c", "(link a b) (link b c) (link c a)", "(not (reach a c))"),
    )
    assert apply_plan(domain, state, "(cut b c)").success
    next_state = apply_plan(domain, state, "(cut c a)").state
    assert len(domain.query(next_state, "reach(X, Y)")) == 3
    assert len(domain.query(state, "reach(X, Y)")) == 9


def test_independent_effects_are_sampled_without_enumeration(load_task):
    coins = " ".join(f"c{number}" for number in range(200))
    domain, state = load_task(
        """(define (domain d) (:predicates (heads ?c))
        (:action toss :effect (forall (?c) (probabilistic 1/2 (heads ?c)))))""",
        make_problem(coins),
    )
    assert 50 < len(apply_plan(domain, state, "(toss)").state.fluents) < 150


ROADS = """(define (domain d) (:predicates (at ?x) (road ?x ?y))
    (:functions (length ?x ?y) - number (total-cost) - number)
    (:action drive :parameters (?x ?y) :precondition (and (at ?x) (road ?x ?y))
     :effect (and (not (at ?x)) (at ?y) (increase (total-cost) (+ (length ?x ?y) (- 1) 1)))))"""


@pytest.mark.parametrize("scale", [1, 10**6])
def test_planner_finds_the_cheapest_plan_at_any_scale(load_task, scale):
    lengths = {"a z": 5000, "a b": 2000, "b c": 0, "c z": 2999, "c b": 0, "a pit": 0}
    init = " ".join(
        f"(road {endpoints}) (= (length {endpoints}) {n * scale})"
        for endpoints, n in lengths.items()
    )
    domain, state = load_task(
        ROADS,
        make_problem(
            "a b c z pit",
            f"(at a) (= (total-cost) 0) (road a c) {init}",
            "(at z)",
            "(:metric minimize (total-cost))",
        ),
    )
    assert "(drive a c)" not in get_legal_actions(domain, state)  # its cost is undefined
    assert apply_plan(domain, state, "(drive a b)").reward == -2000 * scale
    policy = ValueIteration(domain).learn([state]).policy
    assert rrl.solve(policy, domain, state).actions == ["drive(a,b)", "drive(b,c)", "drive(c,z)"]


@pytest.mark.parametrize(
    ("sections", "expected"),
    [
        ("", Objective(0.99, goal_first=True)),
        ("(:metric minimize (total-cost))", Objective(0.99, goal_first=True)),
        ("(:goal-reward 5) (:metric maximize (goal-achieved))", Objective(0.99, goal_first=True)),
        ("(:metric maximize (reward))", Objective(1, goal_reward=0)),
        ("(:goal-reward 0)", Objective(1, goal_reward=0)),
        ("(:goal-reward 5) (:metric maximize (reward))", Objective(1, goal_reward=5)),
    ],
)
def test_metric_defines_the_objective(load_task, sections, expected):
    domain, state = load_task(ROADS, make_problem("a z", "(at a)", "(at z)", sections))
    assert domain.get_objective(state) == expected


def test_goal_reward_is_per_problem(load_task, tmp_path):
    text = "(define (domain d) (:predicates (done)) (:action do :effect (and (done) {})))"
    domain, with_reward = load_task(
        text.format(""), make_problem(goal="(done)", extra_sections="(:goal-reward 20)")
    )
    (tmp_path / "q.pddl").write_text(make_problem(goal="(done)"))
    without_reward = domain.problem(tmp_path / "q.pddl")
    assert [domain.step(state, "do").reward for state in (with_reward, without_reward)] == [20, 1]
    extra_sections = "(:goal-reward 20) (:metric maximize (reward))"
    domain, state = load_task(
        text.format("(decrease reward 1/2)"),
        make_problem(goal="(done)", extra_sections=extra_sections),
    )
    assert domain.step(state, "do").reward == 19.5


@pytest.mark.parametrize("condition", ["holds(shell(ls))", "shell(ls)", "not([holds(user:halt)])"])
def test_goal_condition_calls_only_declared_predicates(condition):
    domain = rrl.load(LIBRARY / "domain.pddl")
    with pytest.raises(rrl.RrlError, match="facts:2: goal_condition/1 takes"):
        domain.state(f"book(b).\ngoal_condition([{condition}]).")


@pytest.mark.parametrize("test", ["holds(heavy(9**9))", "same(v(0),9**9)", "among(v(0),[1+1])"])
def test_goal_condition_holds_no_expression(test):
    domain = rrl.Domain(
        """derived(heavy(number)). heavy(X) :- X > 1.
        action(wait). legal(wait). effect(wait, []). wanted(_) :- fail."""
    )
    domain.state("goal_condition([holds(heavy(2))]).")
    with pytest.raises(rrl.RrlError, match="not arithmetic expressions"):
        domain.state(f"goal_condition([{test}]).")


@pytest.mark.parametrize(
    ("metric", "expected"),
    [("minimize (total-cost)", -3 + 1), ("maximize (reward)", 7), ("maximize goal-achieved", 5)],
)
def test_metric_selects_cost_or_reward(load_task, metric, expected):
    domain, state = load_task(
        """(define (domain d) (:predicates (done))
        (:action do :effect (and (done) (increase (total-cost) 3) (increase (reward) 7))))""",
        make_problem(goal="(done)", extra_sections=f"(:metric {metric})"),
    )
    assert domain.step(state, "do").reward == expected


def test_atoms_of_arity_0_need_no_parentheses(load_task):
    domain_text = """(define (domain d) (:predicates {a} {b} {c}) (:derived (c) {a})
        (:action x :precondition {a} :effect {b})
        (:action y :precondition (or {c} (not {b}))
         :effect (and (when {a} {b}) (probabilistic 0.5 {a} 0.1 (not {b})))))"""
    problem_text = make_problem(init="{a} (not {b})", goal="{b}")
    (bare, bare_state), (expected, expected_state) = (
        load_task(domain_text.format(**atoms), problem_text.format(**atoms))
        for atoms in ({x: x for x in "abc"}, {x: f"({x})" for x in "abc"})
    )
    assert (bare.source, bare_state) == (expected.source, expected_state)


@pytest.mark.parametrize(
    "text",
    [
        "0: (walk a b)\n1: (walk b c)\n",
        "0.000: (WALK A B) [1.000]\n1.001: (WALK B C) [1.000]\n; Makespan: 2",
        "step    0: WALK A B\n        1: WALK B C\n",
        "10:   (walk b c) [D:1; C:1]\n2:   (walk a b) [D:1; C:1]\n",
        "(walk a\n  b) (walk b c)",
    ],
)
def test_plan_may_be_numbered_or_timed(tmp_path, text):
    (tmp_path / "plan").write_text(text)
    plan = rrl.load(LIBRARY / "domain.pddl").read_plan(tmp_path / "plan")
    assert plan == ["walk(a,b)", "walk(b,c)"]


def test_latin_1_is_valid_only_in_comments(tmp_path):
    path = tmp_path / "d.pddl"
    path.write_bytes(f"; café\n{DOMAIN}".encode("latin-1"))
    assert rrl.load(path).name == "library"
    path.write_bytes(DOMAIN.replace("library", "café").encode("latin-1"))
    with pytest.raises(rrl.RrlError, match=r"d\.pddl:2: .*not UTF-8"):
        rrl.load(path)


def test_object_may_be_redeclared_with_a_subtype(load_task):
    domain, state = load_task(DOMAIN, PROBLEM.replace("(:objects", "(:objects book1 - object"))
    assert "(walk desk shelf1)" in get_legal_actions(domain, state)


def test_default_learner_prefers_the_cheaper_plan(load_task):
    domain, state = load_task(
        """(define (domain d) (:predicates (at ?x) (path ?x ?y) (air ?x ?y))
        (:action walk :parameters (?x ?y) :precondition (and (at ?x) (path ?x ?y))
         :effect (and (not (at ?x)) (at ?y) (increase (total-cost) 1)))
        (:action fly :parameters (?x ?y) :precondition (and (at ?x) (air ?x ?y))
         :effect (and (not (at ?x)) (at ?y) (increase (total-cost) 5)))
        (:action quit :parameters (?x) :precondition (at ?x) :effect (not (at ?x))))""",
        make_problem(
            "a b c z", "(at a) (air a z) (path a b) (path b a) (path b c) (path c z)", "(at z)"
        ),
    )
    policy = rrl.RelationalQLearning(domain, seed=0).learn([state]).policy
    assert rrl.solve(policy, domain, state).actions == ["walk(a,b)", "walk(b,c)", "walk(c,z)"]


@pytest.mark.parametrize("suffix", ["", ".txt", ".PDDL", ".pl"])
def test_pddl_is_recognised_by_content(load_task, tmp_path, suffix):
    expected_domain, expected_state = load_task(DOMAIN, PROBLEM)
    (tmp_path / f"domain{suffix}").write_text(DOMAIN.upper())
    (tmp_path / f"problem{suffix}").write_text(f";; A comment.\n{PROBLEM}")
    domain = rrl.load(tmp_path / f"domain{suffix}")
    assert domain.source == expected_domain.source
    assert domain.problem(tmp_path / f"problem{suffix}") == expected_state
