"""Write the translations of a PDDL domain and its problems as Prolog files."""

from collections.abc import Iterable
from pathlib import Path

from rrl.core.paths import PathLike
from rrl.logic.errors import RrlError
from rrl.logic.terms import Term
from rrl.storage.files import check_writable, write_atomically
from rrl.storage.generated import add_stamp, is_replaceable
from rrl.worlds.pddl.domain import PddlDomain
from rrl.worlds.pddl.parsing import ParsedProblem, parse_file, read_problem


def convert(domain: PathLike, problems: Iterable[PathLike], out: PathLike) -> list[Path]:
    """Write each file as `out/STEM.pl`, and return the output paths, the domain's first.

    A problem in the domain's file is written under its PDDL name. Nothing is written if an input is
    invalid, or if an output exists and is not the unedited result of an earlier conversion.
    """
    pddl_domain, embedded_problems = PddlDomain(domain), parse_file(domain)[1]
    texts = {Path(domain).stem: (pddl_domain.source, pddl_domain.translate_legacy_source())}
    for problem in embedded_problems:
        name = str(problem.tree.name)
        while name.casefold() in map(str.casefold, texts):
            name += "-problem"
        texts[name] = _translate_problem(problem, pddl_domain)
    sources = {name.casefold(): domain for name in texts}
    problem_paths = {Path(domain).resolve()} if embedded_problems else set()
    for path in map(Path, problems):
        if path.resolve() in problem_paths:
            continue
        problem_paths.add(path.resolve())
        texts[path.stem] = _translate_problem(read_problem(path), pddl_domain)
        if (first := sources.setdefault(path.stem.casefold(), path)) is not path:
            raise RrlError(f"both this file and {first} would be written as {path.stem}.pl", path)
    outputs = {Path(out, f"{name}.pl"): versions for name, versions in texts.items()}
    for path, versions in outputs.items():
        if path.resolve() in {Path(domain).resolve(), *problem_paths}:
            raise RrlError(f"writing to the directory {out} would overwrite this input file", path)
        check_writable(path)
        if not any(is_replaceable(path, text) for text in versions):
            cause = "this file was edited, or not written by `rrl convert`"
            raise RrlError(f"{cause}; move it, or choose another output directory", path)
    for path, (text, _) in outputs.items():
        write_atomically(path, add_stamp(text))
    return list(outputs)


def _translate_problem(problem: ParsedProblem, domain: PddlDomain) -> tuple[str, str]:
    """Return the text to write, and the legacy text, which has no checksum."""
    facts, legacy_facts = (
        domain.translate_problem(problem),
        domain.translate_legacy_problem(problem),
    )
    return _format_facts(facts), _format_facts(legacy_facts)


def _format_facts(facts: Iterable[Term]) -> str:
    """Write one paragraph per predicate, in order of first occurrence."""
    paragraphs: dict[str, list[str]] = {}
    for fact in facts:
        paragraphs.setdefault(fact.partition("(")[0], []).append(f"{fact}.\n")
    return "\n".join(map("".join, paragraphs.values()))
