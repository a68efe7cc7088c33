import pytest

import rrl


@pytest.fixture
def load_task(tmp_path):
    """Return a function that writes d.pddl and p.pddl, and loads the domain and its state."""

    def write_and_load(domain_text, problem_text):
        (tmp_path / "d.pddl").write_bytes(domain_text.encode())
        (tmp_path / "p.pddl").write_bytes(problem_text.encode())
        domain = rrl.load(tmp_path / "d.pddl")
        return domain, domain.problem(tmp_path / "p.pddl")

    return write_and_load
