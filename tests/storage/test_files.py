"""Reading users' text, and telling generated files from edited ones."""

import pytest

import rrl
from rrl.storage.generated import add_stamp, is_replaceable, remove_stamp

TEXT = "p(a).\nq(b).\n"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (add_stamp(TEXT), True),
        ("\ufeff" + add_stamp(TEXT).replace("\n", "\r\n"), True),
        (add_stamp(TEXT) + "r(c).\n", False),
        (add_stamp(TEXT).replace("q(b)", "q(c)"), False),
        (TEXT, False),
    ],
)
def test_only_an_unedited_file_is_replaceable(scratch, content, expected):
    assert is_replaceable(scratch("file.pl", content), "other.\n") is expected


def test_a_missing_or_identical_file_is_replaceable(scratch):
    assert is_replaceable("missing.pl")
    assert is_replaceable(scratch("file.pl", TEXT), add_stamp(TEXT))
    assert remove_stamp(add_stamp(TEXT) + "r(c).\n") == TEXT + "r(c).\n"


LAMP = "fluent(lit). action(flip). legal(flip). effect(flip, [add(lit)]). wanted(lit).\n"


@pytest.mark.parametrize("comment", [b"% by M\xfcller", b"/* caf\xe9\n \xe8*/", b"% \xe9"])
def test_a_latin_1_comment_changes_nothing(command, scratch, comment):
    scratch("included.pl", comment + b"\nhorizon(7).\n")
    scratch("lamp.pl", comment + b"\n:- include(included).\n" + LAMP.encode())
    scratch("problem.pl", comment + b"\n")
    scratch("policy.pl", comment + b"\npolicy(flip).\n")
    assert command("run", "lamp.pl", "policy.pl", "problem.pl")[:2] == (0, "flip.\n")
    domain = rrl.load("lamp.pl")
    assert domain.horizon(domain.problem("problem.pl")) == 7


@pytest.mark.parametrize(
    ("content", "line"),
    [(b"% \xe9\n/*\n*/ block('%caf\xe9').", 3), ("block(a).".encode("utf-16"), 1)],
)
def test_another_encoding_outside_a_comment_is_refused(blocks_on, scratch, content, line):
    with pytest.raises(rrl.RrlError, match=f"p.pl:{line}: the file is not UTF-8"):
        blocks_on.problem(scratch("p.pl", content))


def test_kernels_run_where_no_cache_is_writable(python):
    # With only this locator, Numba finds no cache directory, as in a read-only installation.
    script = "from rrl.agents.planning.sweep import sweep_states as f; import numpy as np\n"
    script += "i = np.array\n"
    script += "print(f(i([0.0]), i([0, 1]), i([2.0]), i([0, 0]), i([0]), i([0.0]), False))"
    result = python("-c", script, NUMBA_CACHE_LOCATOR_CLASSES="IPythonCacheLocator")
    assert result == (0, "2.0\n", "")
