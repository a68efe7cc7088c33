import pytest

import rrl
from benchmarks.fuzz_readers import READERS, create_mutant, create_readers, is_accepted
from rrl.logic.terms import parse_value


@pytest.mark.parametrize("name", READERS)
def test_a_mutated_file_is_read_or_rejected(name, tmp_path):
    readers = create_readers(name, tmp_path)
    accepted = [is_accepted(*create_mutant(readers, 0, index), tmp_path) for index in range(40)]
    assert not all(accepted)


@pytest.mark.parametrize("argument", ["1r0", "9" * 5000, "'\\x110000\\'"], ids=range(3))
def test_an_unrepresentable_term_is_rejected(argument):
    with pytest.raises(rrl.RrlError, match="can't read the term"):
        parse_value(f"f({argument})")
