"""A domain's modules: they see the state, are private to the domain, and are analysed with it."""

import gc
import subprocess

import pytest

import rrl
from rrl.core.paths import get_resource_directory
from rrl.engine.prolog import run_query
from rrl.storage.files import compute_digest

SHELF = """fluent(taken(book)). action(take(book)).
legal(take(Book)) :- available(Book).
effect(take(Book), [add(taken(Book))]).
wanted(taken(Book)) :- book(Book).
"""
AVAILABLE = "available(Book) :- book(Book), \\+ taken(Book).\n"
BOOKS = "book(a). book(b). taken(a)."


@pytest.fixture
def load(scratch):
    def load_domain(source, **modules):
        for name, text in modules.items():
            scratch(f"{name}.pl", text)
        return rrl.load(scratch("main.pl", source))

    return load_domain


def format_module(name, exports, body):
    return f":- module({name}, [{exports}]).\n{body}\n"


@pytest.mark.parametrize(
    ("exports", "directive"),
    [
        ("", ""),
        ("", ":- dynamic taken/1, book/1, wanted/1."),
        (", taken/1", ":- dynamic taken/1."),
        (", taken/1, book/1", ""),
    ],
)
@pytest.mark.parametrize(
    "import_directive",
    ["use_module(rules)", "reexport(rules)", "use_module(outer)", "[rules]", "autoload(rules)"],
)
def test_module_rules_see_the_state(load, exports, directive, import_directive):
    domain = load(
        f":- {import_directive}.\n{SHELF}",
        rules=format_module("rules", f"available/1{exports}", f"{directive}\n{AVAILABLE}"),
        outer=format_module("outer", "", ":- reexport(rules)."),
    )
    state = domain.state(BOOKS)
    assert domain.actions(state) == ("take(b)",)
    assert domain.step(state, "take(b)").success
    assert domain.actions(domain.state("book(c).")) == ("take(c)",)


def test_imported_hooks_derived_predicates_and_objects_run_in_a_policy(load):
    body = f"""book(a). book(b). taken(a). rare(c). {AVAILABLE}
        legal(take(Book)) :- available(Book), \\+ rare(Book).
        legal(rest) :- \\+ rare(a).
        effect(take(Book), [add(taken(Book))]). effect(rest, []).
        wanted(taken(Book)) :- book(Book), \\+ rare(Book)."""
    exports = "book/1, taken/1, available/1, legal/1, effect/2, wanted/1"
    domain = load(
        """:- use_module(rules).
        fluent(taken(book)). action(take(book)). action(rest).
        derived(available(book)). book(d).""",
        rules=format_module("rules", exports, body),
    )
    state = domain.state("book(c).")
    assert domain.actions(state) == ("rest", "take(b)", "take(d)")
    rules = """policy(take(X)) :- legal(take(X)), available(X).\npolicy(rest) :- legal(rest)."""
    assert list(rrl.RulePolicy(rules, domain).run(state).actions) == ["take(b)", "take(d)"]
    gc.collect()
    rrl.load("blocks/on")  # unloads the policy, which must leave the domain intact
    assert rrl.check(domain, state).messages == []


@pytest.mark.parametrize("clause", ["legal(rest).", "action(rest).", "available(c)."])
@pytest.mark.parametrize("order", ["{clause}\n{directive}", "\n{directive} {clause}"])
@pytest.mark.parametrize("imports", ["", ", [legal/1, action/1, available/1]", ", except([])"])
def test_hiding_an_imported_hook_or_derived_predicate_is_refused(load, clause, order, imports):
    body = f"{AVAILABLE}action(take(book)). legal(take(Book)) :- available(Book)."
    rules = format_module("rules", "legal/1, action/1, available/1", body)
    source = order.format(clause=clause, directive=f":- use_module(rules{imports}).")
    source += "\nfluent(taken(book)). derived(available(book)). effect(_, [])."
    name = clause.partition("(")[0]
    with pytest.raises(rrl.RrlError, match=rf"^main\.pl:[12]: .* except\(\[{name}/1\]\)"):
        load(source, rules=rules)


def test_a_hook_combines_the_hooks_of_two_modules(load):
    modules = {name: format_module(name, "legal/1", f"legal(take({name})).") for name in "ab"}
    with pytest.raises(rrl.RrlError, match=r"^main\.pl:2: the import of legal/1 conflicts"):
        load(":- use_module(a).\n:- use_module(b).", **modules)
    source = f"""{SHELF}available(_) :- fail.
        :- use_module(a, except([legal/1])).
        :- use_module(b, []).
        legal(Action) :- a:legal(Action) ; b:legal(Action)."""
    domain = load(source, **modules)
    assert domain.actions(domain.state(BOOKS)) == ("take(a)", "take(b)")


def test_private_predicates_qualified_calls_aliases_and_operators(load):
    domain = load(
        f"""early(X) :- first:value(X).
        :- use_module(first, [get/1 as get_first, op(_, _, _)]).
        :- use_module(second, except([get/1 as get_second])).
        {SHELF}{AVAILABLE}value(main).
        result([A, B, C, D, E, Fs, first:data]) :-
            get_first(A), get_second(B), value(C), early(D), E = (1 ===> 2),
            maplist(second:value, [F]), findall(F, second:book(_), Fs).""",
        first=format_module(
            "first", "get/1, op(700, xfx, ===>)", "value(1). get(X) :- G = value(X), G."
        ),
        second=format_module("second", "get/1", "value(2). book(private). get(X) :- value(X)."),
    )
    [answer] = domain.query(domain.state(BOOKS), "result(X)")
    assert answer["X"] == "[1,2,main,1,'===>'(1,2),[2],':'(first,data)]"


def test_module_facts_and_goals_built_at_run_time_follow_the_state(load):
    body = "book(z). available(Book) :- book(Book), Goal =.. [taken, Book], \\+ Goal."
    rules = format_module("rules", "available/1, book/1", body)
    domain = load(f":- use_module(rules).\n{SHELF}", rules=rules)
    domain.state(BOOKS)
    assert domain.actions(domain.state("book(c). book(d). taken(d).")) == ("take(c)", "take(z)")
    assert run_query("garbage_collect_clauses") == [{}]


def test_mutually_recursive_imports_load_once(load):
    domain = load(
        f":- use_module(even).\n{SHELF}available(Book) :- book(Book), even(2).",
        even=format_module(
            "even", "even/1", ":- use_module(odd).\neven(0). even(N) :- succ(M, N), odd(M)."
        ),
        odd=format_module("odd", "odd/1", ":- use_module(even).\nodd(N) :- succ(M, N), even(M)."),
    )
    assert domain.actions(domain.state("book(a).")) == ("take(a)",)


def test_each_load_has_its_own_instance_and_digest(load):
    source = f":- use_module(outer).\n{SHELF}"
    outer = format_module("outer", "", ":- reexport(rules).")
    domains = []
    for book in "ab":
        rules = format_module("rules", "available/1", f"available({book}).")
        domains.append(load(source, outer=outer, rules=rules))
        assert domains[-1].compute_digest() == compute_digest(source, *sorted([outer, rules]))
    actions = [domain.actions(domain.state("book(a). book(b).")) for domain in domains]
    assert actions == [("take(a)",), ("take(b)",)]


def test_unloading_frees_the_modules(load):
    rules = format_module("rules", "available/1", f":- table available/1.\n{AVAILABLE}")

    def count_modules():
        domain = load(f":- use_module(rules).\n{SHELF}", rules=rules)
        assert domain.actions(domain.state(BOOKS)) == ("take(b)",)
        with pytest.raises(rrl.RrlError):
            load(":- use_module(rules).")
        gc.collect()
        return run_query("garbage_collect_clauses, statistics(modules, Count)")[0]["Count"]

    counts = [count_modules() for _ in range(6)]
    assert counts[-1] <= counts[2]


def test_analyses_see_module_clauses(load):
    body = f""":- table available/1.\n{AVAILABLE}
        changes([chance(0.25, [del(taken(Book))])]) :- once(taken(Book)).
        owned(Book) :- book(Book).
        main :- undefined, halt."""
    domain = load(
        f""":- use_module(rules).\n{SHELF}
        derived(available(book)). derived(owned(book)).
        action(drop). legal(drop). effect(drop, Changes) :- changes(Changes).""",
        rules=format_module("rules", "available/1, changes/1, owned/1", body),
    )
    assert {x.name: x.static for x in domain.signature.derived} == {
        "available": False,
        "owned": True,
    }
    state = domain.state("book(a). book(b). book(c). taken(b).")
    assert domain.actions(state) == ("drop", "take(a)", "take(c)")
    state = domain.step(state, "take(a)").state
    assert domain.actions(state) == ("drop", "take(c)")
    outcomes = {step.state.fluents: p for p, step in domain.outcomes(state, "drop")}
    assert outcomes == {("taken(b)",): 0.25, ("taken(a)", "taken(b)"): 0.75}


def test_a_predicate_that_only_a_module_calls_is_not_reported_as_unused(load):
    rules = format_module("rules", "available/1", "available(Book) :- shelved(Book).")
    domain = load(f":- use_module(rules).\n{SHELF}shelved(b).", rules=rules)
    assert rrl.check(domain, domain.state(BOOKS)).messages == []


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("available(X) :- random_member(X, [a]).", "legal/1 calls the random number generator"),
        ("available(X) :- missing(X).", "^rules.pl:2: missing/1 is not defined"),
        ("available(a) :- halt.", "^rules.pl:2: a domain may not call halt"),
        ("available(a b).", "^rules.pl:2: Syntax error"),
        ("available([del(taken(Bok))]).", "^rules.pl:2: the singleton variable Bok"),
        (":- dynamic taken/1.\navailable(a). taken(_).", "^rules.pl:3: taken/1 is a fluent"),
    ],
)
def test_module_errors_are_reported(load, body, message):
    with pytest.raises(rrl.RrlError, match=message):
        load(f":- use_module(rules).\n{SHELF}", rules=format_module("rules", "available/1", body))


@pytest.mark.parametrize("directive", ["use_module", "include"])
def test_latin_1_is_accepted_only_in_comments(load, tmp_path, directive):
    def load_rules(body):
        text = format_module("rules", "available/1", body)
        (tmp_path / "rules.pl").write_bytes(text.encode("latin-1"))
        return load(f":- {directive}(rules).\n{SHELF}")

    domain = load_rules("% café\navailable(b).")
    assert domain.actions(domain.state(BOOKS)) == ("take(b)",)
    with pytest.raises(rrl.RrlError, match=r"rules\.pl:2: the file is not UTF-8"):
        load_rules("available('déjà').")


def test_modules_work_in_plain_swipl(load, scratch):
    load(f":- use_module(rules).\n{SHELF}", rules=format_module("rules", "available/1", AVAILABLE))
    scratch("books.pl", BOOKS)
    goal = "load_domain(main), load_problem('books.pl'), forall(ask(legal(A)), print(A))"
    library = get_resource_directory("prolog") / "rrl.pl"
    command = ["swipl", "-q", "-g", goal, "-t", "halt", library]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr) == ("take(b)", "")
