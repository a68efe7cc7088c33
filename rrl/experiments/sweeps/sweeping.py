"""Execute the runs that a sweep's output directory lacks. Only this process writes there."""

import json
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from rrl.core.learner import Progress
from rrl.core.paths import PathLike
from rrl.experiments.pools import WorkerFailure, check_job_count, log, run_in_pool
from rrl.experiments.sweeps.outputs import write_output
from rrl.experiments.sweeps.planning import plan_runs
from rrl.experiments.sweeps.results import Results
from rrl.experiments.sweeps.runs import FORMAT, Record, Run, execute_run
from rrl.reporting.tensorboard import TensorBoard, check_log_directory
from rrl.storage.files import check_writable, compute_digest, write_atomically


def sweep(
    path: PathLike,
    out: PathLike | None = None,
    *,
    jobs: int = -1,
    scheduler: str | None = None,
    tensorboard: PathLike | None = None,
    callback: Callable[[Record], object] | None = None,
) -> Results:
    """Run a sweep file, and write its reports to the directory `out`, by default results/NAME.

    `jobs` is the number of local processes, -1 for one per core; `scheduler` is a Dask address.
    Finished runs are skipped, and failed ones are retried. `callback` receives each new record.
    """
    check_job_count(jobs)
    runs, name = plan_runs(path), Path(path).stem
    directory = Path("results", name) if out is None else Path(out)
    check_writable(directory / "runs" / "run.json")
    records = {run.name: record for run in runs if (record := _load_finished(directory, run))}
    pending = [run for run in runs if run.name not in records]
    if tensorboard is not None:
        check_log_directory(tensorboard)
    log.info("%d runs: %d finished before, %d to do", len(runs), len(records), len(pending))
    with closing(run_in_pool(execute_run, pending, jobs, scheduler)) as completed:
        for index, result in completed:
            run = pending[index]
            if isinstance(result, WorkerFailure):
                result = run.make_record(result.reason), None
            records[run.name] = record = _save_run(directory, *result)
            progress = len(records), len(runs)
            label = f"{run.domain}, {run.variant}, seed {run.seed}"
            failure = f" FAILED: {record['error']}" if record["error"] else ""
            log.info("%d of %d: %s%s", *progress, label, failure, extra={"progress": progress})
            if tensorboard is not None:
                with TensorBoard(Path(tensorboard, run.name)) as write_point:
                    for point in record.get("history", ()):
                        write_point(Progress(**point))
            if callback is not None:
                callback(record)
    labelled = [records[run.name] | {"variant": run.variant} for run in runs]
    results = Results(name, directory, labelled, len(runs) - len(pending))
    results.save()
    return results


def _save_run(directory: Path, record: Record, policy: str | None) -> Record:
    """Write the record last: its presence marks the run as finished."""
    if policy is not None:
        write_output(directory / record["policy"], policy)
    record |= {"checksum": compute_digest(json.dumps(record))}
    path = directory / "runs" / f"{record['run']}.json"
    write: Callable[[Path, str], None] = write_output
    with suppress(OSError, ValueError, RecursionError):
        read_record(path)
        write = write_atomically  # the earlier record matches its checksum
    write(path, json.dumps(record) + "\n")
    return record


def _load_finished(directory: Path, run: Run) -> Record | None:
    """Return the stored record of `run`, unless it is missing, damaged or a failure."""
    path = directory / "runs" / f"{run.name}.json"
    if not path.exists():
        return None
    try:
        record = read_record(path)
    except ValueError, RecursionError:
        log.warning("%s is damaged, so its run is repeated", path)
        return None
    is_complete = not record["error"] and (directory / record["policy"]).is_file()
    return record if is_complete and record["run"] == run.name else None


def read_record(path: Path) -> Record:
    """Raise ValueError if the file is damaged, and RrlError if it has a later version."""
    record = json.loads(path.read_bytes())
    if not isinstance(record, dict) or record.get("format") != FORMAT.name:
        raise ValueError(f"the format is not {FORMAT.name}")
    FORMAT.check_version(record.get("version"), path)
    content = {key: value for key, value in record.items() if key != "checksum"}
    if record.get("checksum") != compute_digest(json.dumps(content)):
        raise ValueError("the checksum doesn't match")
    return record
