"""The source files of a domain."""

from pathlib import Path

from rrl.engine.prolog import run_query
from rrl.engine.session import Session
from rrl.logic.terms import Term, atom


def list_included_files(session: Session) -> list[Path]:
    """Return the files that the domain transitively includes or loads, except system libraries."""
    files = _query_files(
        f"rrl_analysis:domain_module({session.module}, _Module), _Module:'$source'(_, File)"
    )
    for file in files:  # a work list: it grows during the loop
        dependencies = _query_files(
            f"( source_file_property({atom(file)}, includes(File, _)) "
            f"; source_file_property(File, load_context(_, {atom(file)}:_, _)) ), "
            "current_prolog_flag(home, _Home), \\+ sub_atom(File, 0, _, _, _Home)"
        )
        files += [path for path in dict.fromkeys(dependencies) if path not in files]
    # A source identifier is a path with a suffix: see register_source/3 in rrl_domain.pl.
    main_file, *others = (Path(file.partition("#rrl_domain_")[0]) for file in files)
    return sorted(set(others) - {main_file})


def _query_files(query: str) -> list[str]:
    return [Term(answer["File"]).name for answer in run_query(query)]
