"""`rrl fit` on ACE's and BoostSRL's files."""

import json
import random

import pytest

from rrl import read_dataset
from rrl.cli.main import main
from rrl.engine.prolog import run_query
from rrl.logic.terms import atom

SETTINGS = """classes([fix, sendback, ok]).
use_packs(0). resume(off). use_packs(1).
typed_language(yes).
type(worn(part)). type(spare(part)).
rmode(worn(+-X)).
rmode(\\+ spare(+X)).
"""
WORN = [[], ["gear"], ["motor"], ["gear", "motor"], ["gear", "chain"], ["chain"]] * 2
CLASSES = ["ok", "fix", "sendback", "sendback", "fix", "fix"] * 2


def format_models(contents):
    return "".join(
        f"begin(model({n})).\n" + "".join(f"{fact}.\n" for fact in facts) + f"end(model({n})).\n"
        for n, facts in enumerate(contents)
    )


MACHINES = format_models(
    [label, *(f"worn({p})" for p in ps)] for label, ps in zip(CLASSES, WORN, strict=True)
)
FILES = {"d.kb": MACHINES, "d.s": SETTINGS, "d.bg": "spare(gear).\nspare(chain).\n"}


@pytest.fixture
def run_fit(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(files, *args, data="d.kb"):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(text.encode())
        status = main(["fit", data, "--json", *args])
        out, err = capsys.readouterr()
        assert status == (0 if out else 2)
        return {**json.loads(out or "{}"), "stderr": err}

    return run


def test_ace_model_format(run_fit, tmp_path):
    files = {**FILES, "t.kb": format_models([["worn(motor)"], [], ["fix", "worn(chain)"]])}
    result = run_fit(
        files, "--test", "t.kb", "--folds", "12", "--picture", "t.svg", "--out", "t.pl"
    )
    assert (result["train_score"], result["nodes"], result["test_score"]) == (1, 2, 1)
    assert result["predictions"] == ["sendback", "ok", "fix"]
    assert result["cross_validated_score"] > 0.8
    assert result["stderr"] == "Ignored settings: use_packs, resume.\n"
    assert "class(sendback) :- worn(Part), \\+ spare(Part), !." in (tmp_path / "t.pl").read_text()
    assert "<svg" in (tmp_path / "t.svg").read_text()


def test_byte_order_mark_and_crlf_are_accepted(run_fit):
    saved = {name: "\ufeff" + text.replace("\n", " % é\r\n\r\n") for name, text in FILES.items()}
    assert run_fit(saved)["tree"] == run_fit(FILES)["tree"]


def make_towers(count, seed):
    """Keyed facts, the key last. The target is 1 if X is clear, and 2 more if it is above Y."""
    rng, facts, targets = random.Random(seed), [], []
    for n in range(count):
        order = rng.sample("abcd", 4)
        facts += [f"on({x},{y},s{n})." for x, y in zip(order, [*order[1:], "floor"], strict=True)]
        for x, y in (rng.sample("abcd", 2) for _ in range(2)):
            value = (order[0] == x) + 2 * (order.index(x) < order.index(y))
            targets.append((f"q(s{n},{x},{y},{value}).", value))
    rng.shuffle(targets)
    return "\n".join(facts + [text for text, _ in targets]) + "\n", [v for _, v in targets]


TOWERS = {
    "d.kb": make_towers(40, 0)[0],
    "t.kb": make_towers(15, 1)[0],
    "d.bg": """:- dynamic unused/1.
above(S, X, Y) :- on(X, Y, S).
above(S, X, Y) :- on(X, Z, S), above(S, Z, Y).
clear(S, X) :- \\+ on(_, X, S).
""",
    "d.s": """tilde_mode(regression).
predict(q(+state, +block, +block, -value)).
typed_language(yes).
type(above(state, block, block)). type(clear(state, block)).
rmode(above(+S, +X, +-Y)).
rmode(clear(+S, +X)).
""",
}


@pytest.mark.parametrize("typed", ["yes", "no"])
def test_keys_rules_and_regression(run_fit, typed):
    result = run_fit(
        {**TOWERS, "d.s": TOWERS["d.s"].replace("(yes)", f"({typed})")}, "--test", "t.kb"
    )
    assert result["train_score"] == 0
    assert result["predictions"] == make_towers(15, 1)[1]


def test_test_file_with_only_targets_uses_the_training_facts(run_fit):
    labelled = TOWERS["d.kb"].splitlines()[-1]
    unlabelled = labelled.rsplit(",", 1)[0] + ",_).\n"
    result = run_fit({**TOWERS, "t.kb": unlabelled}, "--test", "t.kb")
    assert (result["predictions"], result["test_score"]) == (make_towers(40, 0)[1][-1:], None)


def test_boosting(run_fit):
    result = run_fit(TOWERS, "--boost", "60", "--test", "t.kb")
    assert result["predictions"] == pytest.approx(make_towers(15, 1)[1], abs=0.01)


SIZES = {
    "d.kb": "".join(
        f"has({n},o{n}). size(o{n},{n / 4}). score({n},{n - 27}).\n" for n in range(40)
    ),
    "d.bg": """big(K, yes) :- score(K, S), S >= 0, !.
big(_, no).
half(X, Y) :- Y is X / 2.
equals(X, X).
""",
}
SIZE_SETTINGS = """predict(big(+key, -class)). typed_language(yes).
type(has(key, thing)). type(size(thing, real)). type(half(real, part)). type(equals(X, X)).
"""


@pytest.mark.parametrize(
    ("modes", "nodes"),
    [
        ("rmode(has(+K,-O)). rmode(size(+O,-S)). rmode(+S < #[6.7]).", 0),
        ("rmode((has(+K,-O), size(O,-S), S < #[1, 6.7, 8])).", 1),
        ("rmode(0: (has(+K,-O), size(O,-S), S < #[6.7])).", 0),
        ("rmode((has(+K,-O), size(O,-S), S >= #)).", 1),
        ("rmode(#(9*1*C: threshold(size(_,X),[X],C), (has(+K,-O), size(O,-S), S < C))).", 1),
        ("rmode((has(+K,-O), size(O,-S), half(S,-H), H > #[3.3])).", 1),
        ("rmode(has(+K,-O)). lookahead(has(K,O), size(O,S)). lookahead(size(O,S), S < 6.7).", 0),
        (
            "rmode(has(+K,-O)). lookahead(has(K,O), size(O,S)). lookahead(size(O,S), S < 6.7). "
            "max_lookahead(2).",
            1,
        ),
        ("rmode((has(+K,-O), size(O,-S), S < #[6.7])). minimal_cases(14).", 0),
    ],
)
def test_modes(run_fit, modes, nodes):
    result = run_fit({**SIZES, "d.s": SIZE_SETTINGS + modes})
    assert (result["nodes"], result["train_score"]) == (nodes, 1 if nodes else 27 / 40)


def test_mode_can_join_the_variables_of_two_tests(run_fit):
    scenes = [["pos", "t(a)", "c(b)", "in(a,b)"], ["neg", "t(a)", "c(b)", "in(b,a)"]]
    scenes += [["neg", "c(b)"], ["neg", "t(a)"]]
    settings = "classes([pos,neg]). rmode(t(-X)). rmode(c(-X)). rmode(in(+X,+Y))."
    assert run_fit({"d.kb": format_models(scenes * 10), "d.s": settings})["train_score"] == 1


def test_mode_usage_limit_applies_to_each_path(run_fit):
    scenes = [["pos", "p(a)", "p(b)"], ["neg", "p(a)"], ["neg", "p(b)"], ["neg"]] * 5
    settings = "classes([pos,neg]). pruning(none). rmode({}: p(#[a,b]))."
    nodes = [
        run_fit({"d.kb": format_models(scenes), "d.s": settings.format(n)})["nodes"] for n in (1, 2)
    ]
    assert nodes == [1, 2]


MANY_CONSTANTS = ",".join(["#[a,b,c,d,e,f,g,h]"] * 8)


@pytest.mark.parametrize(
    "mode",
    [
        f"wide({MANY_CONSTANTS},-X)",
        f"wide({MANY_CONSTANTS},+X)",
        "(worn(-A), worn(-B), worn(-C), worn(-D))",
    ],
)
def test_oversized_mode_is_truncated_with_a_warning(run_fit, mode):
    files = {**FILES, "d.s": f"{SETTINGS}rmode({mode}).\n"}
    files["d.bg"] += f"wide({','.join('a' * 9)}).\n"
    result = run_fit(files)
    assert result["train_score"] == 1
    assert "d.s:7: this mode was truncated" in result["stderr"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"d.kb": MACHINES.replace("end(model(1)).\n", "")}, "d.kb:4: the model 1 is unterminated"),
        ({"d.kb": "begin(model(a)).\nok.\n"}, "d.kb:1: the model a is unterminated"),
        ({"d.kb": MACHINES.replace("fix.\n", "", 1)}, "d.kb:4: the target is missing"),
        ({"d.kb": MACHINES.replace("fix.", "fix. ok.", 1)}, "d.kb:5: this model is both"),
        ({"d.kb": "% nothing\n"}, "d.kb:1: the dataset is empty"),
        ({"d.kb": "begin(model(1)).\nworn(.\n"}, "d.kb:2: Syntax error"),
        ({"d.s": SETTINGS + "rmode(rusty(+X)).\n"}, "d.s:7: this mode uses rusty/1"),
        ({"d.s": "rmode(worn(-X)).\n"}, "d.s:1: the target is missing"),
        ({"d.s": SETTINGS + "minimal_cases(many).\n"}, "d.s:7: minimal_cases must be an integer"),
        ({"d.s": SETTINGS + "accuracy(0.7).\n"}, "d.s:7: this accuracy setting would change"),
        ({"d.s": SETTINGS + "constraint(worn(X), true).\n"}, "d.s:7: this constraint setting"),
        ({"d.s": SETTINGS + "leave_out(X) :- X = 1.\n"}, "d.s:7: this leave_out setting"),
        ({"d.s": SETTINGS + "pruning(vsb).\n"}, "d.s:7: pruning must be none or c45, not vsb"),
        ({"d.s": SETTINGS + "ftest(2).\n"}, "d.s:7: can't read this ftest setting"),
        ({"d.s": SETTINGS + "root(rusty(X)).\n"}, "d.s:7: this root query uses rusty/1"),
        ({"d.s": SETTINGS + "root(worn(+X)).\n"}, "d.s:7: the root query has an unbound"),
        ({"d.bg": ":- open(ran, write, _).\n"}, "d.bg:1: this file is data"),
        ({"d.bg": "\nspare(_) :- open(ran, write, _).\n"}, "d.bg:2: open/3 is not in the data"),
        ({"d.bg": "spare(X) :- X > 1.\n"}, "d.bg:1: in spare/1"),
        ({**TOWERS, "d.kb": "on(a,b,s).\nq(s,a,b,high).\n"}, "d.kb:2: regression needs a number"),
        ({**TOWERS, "d.kb": "on(a,b,s).\n"}, "d.s:2: the target q/4 is not in d.kb"),
    ],
)
def test_invalid_input_reports_file_and_line(run_fit, tmp_path, files, message):
    assert run_fit({**FILES, **files})["stderr"].startswith(message)
    assert not (tmp_path / "ran").exists()


def make_boostsrl_files(split, person_count):
    pairs = [(a, b) for a in range(person_count) for b in range(person_count) if a != b]
    lines = {
        "facts": [
            f'wrote("Paper {split}, {p // 2}", P{p}). // a comment' for p in range(person_count)
        ],
        "pos": [f"knows(P{a}, P{b})." for a, b in pairs if a // 2 == b // 2],
        "neg": [f"knows(P{a}, P{b})." for a, b in pairs if a // 2 != b // 2],
    }
    return {f"{split}/{split}_{kind}.txt": "\n".join(rows) for kind, rows in lines.items()}


MODES = """setParam: nodeSize=2.
mode: knows(+person, +person).
mode: wrote(-paper, +person).
wrote(+paper, -person).
"""
BOOSTSRL = {
    **make_boostsrl_files("train", 20),
    **make_boostsrl_files("test", 4),
    "background.txt": MODES,
}


def test_boostsrl(run_fit):
    result = run_fit(BOOSTSRL, "--test", "test", data="train")
    assert (result["nodes"], result["test_auc"], result["ignored"]) == (1, 1, ["nodeSize"])
    assert result["predictions"] == [True] * 4 + [False] * 8


@pytest.mark.parametrize(
    ("data", "out"),
    [
        ("d.kb", "d.s"),
        ("d.kb", "d.bg"),
        ("train", "train/train_pos.txt"),
        ("train", "background.txt"),
    ],
)
def test_output_cannot_overwrite_an_implicit_input(run_fit, data, out):
    assert "would destroy" in run_fit(FILES | BOOSTSRL, "--out", out, data=data)["stderr"]


def test_boostsrl_regression(run_fit):
    lines = [f"regressionExample(knows(P0, P{p}), {p == 1:d}.5)." for p in (1, 2, 3)] * 4
    result = run_fit({**BOOSTSRL, "train/train_pos.txt": "\n".join(lines)}, data="train")
    assert (result["task"], result["train_score"]) == ("regression", 0)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"background.txt": MODES + "read(+person, x).\n"}, "background.txt:5: each argument of"),
        ({"background.txt": MODES + 'import: "no.txt".'}, "background.txt:5: can't find the imp"),
        ({"background.txt": MODES + "wrote(A, B) :- halt."}, "background.txt:5: halt/0 is not in"),
        ({"background.txt": "knows(+a, +a).\nread(+a)."}, "background.txt:1: no mode's predicate"),
        (
            {"background.txt": "wrote(-paper, +person).\n"},
            "background.txt:1: the target is missing",
        ),
        ({"train/train_neg.txt": "\nknows(a b).\n"}, "train_neg.txt:2: expected one fact"),
        ({"train/train_neg.txt": "knows(a,b).\n/* open\n"}, "train_neg.txt:2: expected one fact"),
        ({"train/train_neg.txt": "likes(a,b).\n"}, "train_neg.txt:1: expected an example of knows"),
        ({"train/train_pos.txt": ""}, "train_pos.txt:1: the dataset is empty"),
        ({"train/train_neg.txt": "\n"}, "train_neg.txt:1: the dataset has no negative"),
    ],
)
def test_invalid_boostsrl_input(run_fit, files, message):
    assert message in run_fit({**BOOSTSRL, **files}, data="train")["stderr"]


def format_facts(template, numbers):
    return "".join(template.format(n) + "\n" for n in numbers)


WEAR = {
    "w/w_bk.txt": "mode: faulty(+machine).\nmode: worn(+machine).\n",
    "w/w_facts.txt": format_facts("worn(m{}).", range(6)),
    "w/w_pos.txt": format_facts("faulty(m{}).", range(6)),
    "w/w_neg.txt": format_facts("faulty(m{}).", range(6, 12)),
}


@pytest.mark.parametrize(
    ("name", "prefix", "ignored"),
    [
        ("bk", "mode: dusty(+machine).\n", ["mode dusty/1 (no facts)"]),
        ("bk", "mode: dusty(`machine).\nokIfUnknown: dusty/1.\n", []),
        ("bk", "setParam: a=5; setParam: b 2\nrange: t={1,\n..., 9}.\n", ["a", "b", "range"]),
        ("bk", "Mode: Worn(&Machine!1) max=2.\nsite(a). site([a, B]).\n", []),
        ("facts", "useStdLogicVariables: true.\n:- dynamic worn/1.\n", [":- dynamic"]),
        ("pos", 'usePrologVariables : true\nimport: "w_bk".\n', []),
    ],
)
def test_boostsrl_directives(run_fit, name, prefix, ignored):
    path = f"w/w_{name}.txt"
    result = run_fit({**WEAR, path: prefix + WEAR[path]}, data="w")
    assert (result["nodes"], result["train_score"], result["ignored"]) == (1, 1, ignored)


@pytest.mark.parametrize(("data", "name"), [("w", "w/w_facts.txt"), ("d.kb", "d.bg")])
def test_latin_1_is_allowed_only_in_comments(run_fit, tmp_path, data, name):
    run_fit(FILES | WEAR, data=data)
    text = (tmp_path / name).read_text()
    (tmp_path / name).write_text("% usé\n" + text, encoding="latin-1")
    assert run_fit({}, data=data)["train_score"] == 1
    (tmp_path / name).write_text("\nspare(usé).\n" + text, encoding="latin-1")
    assert f"{name}:2: the file is not UTF-8" in run_fit({}, data=data)["stderr"]


def test_boostsrl_imports_may_be_deep_and_cyclic(run_fit):
    files = {f"w/{n}.txt": f'import: "{n + 1}.txt".' for n in range(9)}
    files |= {"w/w_bk.txt": "import: 0.txt.", "w/9.txt": 'import: "0".\n' + WEAR["w/w_bk.txt"]}
    assert run_fit(WEAR | files, data="w")["train_score"] == 1


@pytest.mark.parametrize(
    "rules",
    [
        "precompute:\nbusy(M) :- job(M, _),\n all(J, job(M, J) ^ J \\== idle, L),"
        " N is length(L), 2 <= N.",
        "useStdLogicVariables: true.\nprecompute1: busy(m) :- job(m, a), job(m, b), a \\== b.",
    ],
)
def test_boostsrl_rules(run_fit, rules):
    files = {
        "w/w_bk.txt": f"mode: faulty(+machine).\nmode: busy(+machine).\n{rules}\nunused :- halt.",
        "w/w_facts.txt": format_facts("job(m{}, a).", range(12))
        + format_facts("job(m{}, b).", range(6)),
        "t/t_facts.txt": "job(X1, a). job(X1, c). job(X2, a).",
        "t/t_pos.txt": "faulty(X1). faulty(X2).",
    }
    result = run_fit(WEAR | files, "--test", "t", data="w")
    assert (result["train_score"], result["predictions"]) == (1, [True, False])


def test_boostsrl_target_selects_among_several(run_fit):
    files = {**WEAR, "w/w_bk.txt": WEAR["w/w_bk.txt"] + "mode: sound(+machine).\n"}
    files["w/w_pos.txt"] += format_facts("sound(m{}).", range(6, 9))
    files["w/w_neg.txt"] += format_facts("sound(m{}).", range(2))
    assert "faulty/1, sound/1" in run_fit(files, data="w")["stderr"]
    assert "no target old" in run_fit(files, "--target", "old", data="w")["stderr"]
    result = run_fit(files, "--target", "sound", "--test", "w", data="w")
    assert result["predictions"] == [True] * 3 + [False] * 2
    assert "worn(" in result["tree"]
    assert len(read_dataset("w", target="faulty/1").y) == 12


def format_statuses(first, second):
    lines = format_facts(f"status({first}, m{{}}).", range(6))
    return lines + format_facts(f"status({second}, m{{}}).", range(6, 12))


@pytest.mark.parametrize("options", [[], ["--boost", "10"]])
@pytest.mark.parametrize("sign", "#+")
@pytest.mark.parametrize("negatives", [{}, {"s/s_neg.txt": format_statuses("ok", "bad")}])
def test_boostsrl_class_argument(run_fit, negatives, sign, options):
    files = {
        "s/s_bk.txt": f"status({sign}class, +machine).\nworn(+machine).",
        "s/s_facts.txt": WEAR["w/w_facts.txt"],
        "s/s_pos.txt": format_statuses("bad", "ok"),
    }
    result = run_fit(files | negatives, "--test", "s", *options, data="s")
    assert result["predictions"] == ["bad"] * 6 + ["ok"] * 6


@pytest.mark.parametrize("negatives", ["", format_statuses("ok", "bad")])
def test_boostsrl_key_with_several_classes(run_fit, negatives):
    files = {
        "w/w_bk.txt": "status(#class, +machine).\nworn(+machine).",
        "w/w_pos.txt": format_statuses("bad", "ok") + format_statuses("used", "used"),
        "w/w_neg.txt": negatives,
    }
    result = run_fit(WEAR | files, "--test", "w", data="w")
    assert result["predictions"] == [True] * 24 + [False] * 12


@pytest.mark.parametrize("options", [[], ["--boost", "10"]])
@pytest.mark.parametrize("negative_count", [1, 2])
def test_tiny_dataset(run_fit, negative_count, options):
    negatives = format_facts("faulty(n{}).", range(negative_count))
    assert run_fit({**WEAR, "w/w_neg.txt": negatives}, *options, data="w")["train_score"] == 1


@pytest.mark.parametrize("data", ["D.KB", "w", "w/W_FACTS.TXT"])
def test_file_names_are_case_insensitive(run_fit, data):
    files = {name.upper().replace("W/", "w/"): text for name, text in (FILES | WEAR).items()}
    assert run_fit(files, data=data)["train_score"] == 1


SELECTIONS = format_models([["pos", "selected(a)", "red(a)"], ["neg", "selected(a)", "red(b)"]] * 6)


@pytest.mark.parametrize(
    ("settings", "score"),
    [
        ("root(selected(O)). rmode(red(+O)).", 1),
        ("root(selected(O)). rmode(red(+O)). max_depth(0).", 0.5),
        ("rmode(selected(-O)). rmode(red(+O)). accuracy(1.0). confidence_level(0.25).", 0.5),
        ("rmode(selected(-O)). rmode(red(+O)). exhaustive_lookahead(1).", 1),
        ("auto_lookahead(selected(O), [O]). rmode(selected(-O)). rmode(red(+O)).", 1),
        ("warmode(selected(-a)). warmode(red(+a)). exhaustive_lookahead(1).", 1),
        ("warmode(selected(-a)). warmode(red(+b)). exhaustive_lookahead(1).", 0.5),
    ],
)
def test_ace_settings_that_change_the_tree(run_fit, settings, score):
    result = run_fit({"d.kb": SELECTIONS, "d.s": f"classes([pos, neg]). {settings}"})
    assert result["train_score"] == score


def test_ace_confidence_level_controls_pruning(run_fit):
    scenes = [["pos", "a"]] * 5 + [["neg", "a"]] * 3 + [["neg"]] * 5 + [["pos"]] * 4
    settings = "classes([pos, neg]). rmode(a). ftest(1). confidence_level({})."
    files = [{"d.kb": format_models(scenes), "d.s": settings.format(c)} for c in (0.01, 0.9)]
    assert [run_fit(contents)["nodes"] for contents in files] == [0, 1]


@pytest.mark.parametrize(
    "settings",
    [
        "root((match(K, _), pair(K, A, B))).",
        "root(pair(K, A, B)). typed_language(yes). type(pair(key, person, person)).",
    ],
)
def test_ace_root_query_with_keys(run_fit, tmp_path, settings):
    """A pair matches if its first person is tall and its second is not."""
    pairs = [(a, b) for a in range(6) for b in range(6)]
    labels = ["yes" if a < 3 <= b else "no" for a, b in pairs]
    facts = format_facts("tall(p{}).", range(3))
    for key, ((a, b), label) in enumerate(zip(pairs, labels, strict=True)):
        facts += f"pair({key}, p{a}, p{b}). match({key}, {label}).\n"
    settings += " predict(match(+key, -class)). predict(age(+key, -years)). rmode(tall(+P))."
    files = {"d.kb": facts, "d.s": settings}
    assert "match/2, age/2" in run_fit(files)["stderr"]
    result = run_fit(files, "--target", "match", "--test", "d.kb")
    assert (result["nodes"], result["predictions"]) == (2, labels)
    stored = [line for line in facts.replace(". ", ".\n").splitlines() if "match" not in line]
    (tmp_path / "m.pl").write_text("\n".join(sorted(stored)) + "\n" + result["prolog"])
    module = atom(str(tmp_path))
    run_query(f"{module}:consult({atom(str(tmp_path / 'm.pl'))})")
    answers = [run_query(f"{module}:match({key}, C)")[0]["C"] for key in range(len(pairs))]
    assert answers == labels
