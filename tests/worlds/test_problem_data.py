"""Problems, plans and maps are data, and are read literally."""

import pytest

import rrl
from rrl.logic.terms import parse_term
from rrl.worlds.grid import GridMap

SHOP = """fluent(cash(number)). static(sells(shop, item)). action(pay(number)).
subtype(kiosk, shop). subtype(kiosk, item). subtype(stall, shop). constant(market, shop).
legal(pay(N)) :- member(N, [1, 2]).
effect(pay(N), [reward(N)]).
"""


@pytest.mark.parametrize(
    "value", ["2024-01-05", "random(9)", "9**(9**9)", "1/3", "[1]", '"a"', "e"]
)
def test_problem_expressions_are_refused(scratch, value):
    domain = rrl.Domain(SHOP)
    with pytest.raises(rrl.RrlError, match=r"^p\.pl:2: argument 1 of cash/1 must be a number lit"):
        domain.problem(scratch("p.pl", f"shop(a).\ncash({value})."))


def test_terms_are_data_and_signed_literals_are_numbers():
    domain = rrl.Domain(SHOP)
    with pytest.raises(rrl.RrlError, match="must be a number literal"):
        domain.state([parse_term("cash(+(1,2))")])
    assert domain.state("cash(+2.0). cash(-1.5).").fluents == ("cash(-1.5)", "cash(2)")


def test_domain_facts_and_generators_are_evaluated():
    domain = rrl.Domain(f"{SHOP}cash(1 + 1). problem(Size, [cash(Size * 2)]).")
    assert domain.reset(3).fluents == ("cash(2)", "cash(6)")


def test_action_text_is_not_evaluated():
    domain = rrl.Domain(SHOP)
    with pytest.raises(rrl.IllegalActionError, match="argument 1 of pay/1 must be a number lit"):
        domain.step(domain.state(""), "pay(+(1,1))")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("shop(a).\nitem(b).\nstall(b).", "facts:3: b has the unrelated types item and stall"),
        ("kiosk(a).\nstall(a).", "facts:2: a has the unrelated types kiosk and stall"),
    ],
)
def test_an_object_with_unrelated_types_is_refused(text, message):
    with pytest.raises(rrl.RrlError, match=message):
        rrl.Domain(SHOP).state(text)


def test_a_generated_object_with_unrelated_types_is_refused():
    domain = rrl.Domain(f"{SHOP}problem(_, [item(b), stall(b)]).")
    with pytest.raises(rrl.RrlError, match=":5: b has the unrelated types item and stall"):
        domain.reset(1)


def test_a_constant_keeps_its_type():
    with pytest.raises(rrl.RrlError, match="facts:1: hq has the unrelated types stall and item"):
        rrl.Domain(f"{SHOP}constant(hq, stall).").state("item(hq).")


@pytest.mark.parametrize(
    "text", ["stall(a). shop(a).", "kiosk(a). shop(a). item(a).", "item(1). stall(1)."]
)
def test_related_types_and_numbers_are_accepted(text):
    domain = rrl.Domain(SHOP)
    assert len(domain.query(domain.state(text), "shop(_)")) == 2


@pytest.mark.parametrize(
    "dotted", [">..\n...\n..G", "...\n.>G\n...", ".>.\n.G.", ">.G.\n#...", "#####\n#>..G\n#####"]
)
@pytest.mark.parametrize(("padding", "line_end"), [("", "\n"), ("\n \n\n", "\n"), ("\n", "\r\n")])
def test_a_space_is_floor(scratch, dotted, padding, line_end):
    domain = rrl.load("grid/reach")
    text = f"\ufeff{padding}{dotted.replace('.', ' ')}\n{padding}".replace("\n", line_end)
    assert domain.problem(scratch("m.map", text)) == GridMap(dotted).problem(domain)


def test_a_margin_outside_the_wall_is_not_floor():
    assert (
        GridMap("      \n ###  \n #>#  \n ###  \n      ").symbols
        == GridMap("###\n#>#\n###").symbols
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [(">..\n\n..G", "map:2: the map is ragged"), (">\ufffdG", "map:1: the file is not UTF-8")],
)
def test_an_empty_row_and_an_invalid_byte_are_refused(text, message):
    with pytest.raises(rrl.RrlError, match=message):
        GridMap(text)
