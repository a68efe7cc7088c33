"""Compare rrl's trees and simulator with other libraries, on the same workloads in one run.

Each peer gets a separate virtual environment; srlearn needs Java. Pin the run to one core:

  taskset -c 0 python benchmarks/peers/run.py --uwcse DATA/uwcse [--quick] [--only PART...]

UW-CSE, in five folds in BoostSRL's format, is published in the GitHub repository srlearn/datasets.
"""

import argparse
import json
import os
import subprocess
import sys
import venv
from pathlib import Path
from statistics import fmean

SCRIPT_DIRECTORY = Path(__file__).parent
PEERS = {
    "srlearn": ["srlearn==0.5.5", "scikit-learn==1.5.2"],
    "re3py": ["re3py==0.36"],
    "pddlgym": ["pddlgym==0.0.7"],
    "pymimir": ["pymimir==0.13.63"],
}
SIZES = (5, 10, 50)


class PeerBenchmark:
    def __init__(self, args):
        self.args, self.quick = args, args.quick

    def prepare_interpreter(self, peer):
        if peer not in PEERS:
            return sys.executable
        venv_directory = Path(self.args.environments, peer)
        if not (venv_directory / "installed").exists():
            print(f"Installing {' '.join(PEERS[peer])} into {venv_directory}", file=sys.stderr)
            venv.create(venv_directory, with_pip=True)
            install = [venv_directory / "bin/python", "-m", "pip", "install", "-q", *PEERS[peer]]
            subprocess.run(install, check=True)
            (venv_directory / "installed").touch()
        return venv_directory / "bin/python"

    def run_job(self, library, *job, script=None):
        command = [
            self.prepare_interpreter(library),
            SCRIPT_DIRECTORY / f"measure_{script or library}.py",
            *map(str, job),
        ]
        environment = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        process = subprocess.run(command, capture_output=True, text=True, env=environment)
        if process.returncode:
            sys.exit(f"{library} failed on {job}:\n{process.stderr[-2000:]}")
        return json.loads(process.stdout.splitlines()[-1])

    def measure_trees(self):
        self.run_job(
            "rrl", "blocks", 100, "counts"
        )  # compiles the kernels, if this is the first run
        for count in (1000,) if self.quick else (1000, 10_000):
            rrl_results = {
                kind: self.run_job("rrl", "blocks", count, kind) for kind in ("counts", "exists")
            }
            peers = {
                "srlearn, SRLBoost": self.run_job("srlearn", "blocks", count, "SRLBoost"),
                "re3py, counts": self.run_job("re3py", count, "counts"),
            }
            if count == 1000 or self.args.thorough:
                peers["srlearn, BoostSRL"] = self.run_job("srlearn", "blocks", count, "BoostSRL")
                peers["re3py"] = self.run_job("re3py", count, "exists")
            print(f"One tree on {count:,} blocks examples")
            results = {
                "rrl": rrl_results["counts"],
                "rrl, counts=False": rrl_results["exists"],
                **peers,
            }
            for name, result in results.items():
                print(f"  {name:20} {result['seconds']:8.3f} s   RMSE {result['rmse']:.4f}")
            rrl_result, fastest = (
                rrl_results["counts"],
                min(result["seconds"] for result in peers.values()),
            )
            print_ratio("fit, to the fastest peer", fastest / rrl_result["seconds"], 20)
            peer_results = max(result.get("predicted", 0) for result in peers.values())
            print(
                f"  predictions per second: rrl {rrl_result['predicted']:,.0f}, "
                f"re3py {peer_results:,.0f}"
            )
            print_ratio("prediction, to re3py", rrl_result["predicted"] / peer_results, 10)
            print(f"  (not counted: {rrl_result['loading']:.2f} s of imports, once per process)")

    def measure_scale(self):
        print("Growth with the number of examples")
        base_seconds = None
        for count in (10_000, 100_000) if self.quick else (10_000, 100_000, 1_000_000):
            result = self.run_job("rrl", "blocks", count, "counts")
            base_seconds = base_seconds or result["seconds"] / count
            print(
                f"  {count:9,} {result['seconds']:7.2f} s, "
                f"{result['seconds'] / count / base_seconds:.2f} of "
                f"linear (at most 1.5), {result['megabytes']:,.0f} MB (at most 2,048), "
                f"RMSE {result['rmse']:.4f}"
            )

    def measure_stream(self):
        count = 100_000 if self.quick else 300_000
        result = self.run_job("rrl", "stream", count)
        print(f"partial_fit, 100 at a time, in each fifth of {count:,} examples")
        print("  per second (at least 20,000):", *(f"{rate:,.0f}" for rate in result["rates"]))
        print("  peak MB:", *(f"{size:,.0f}" for size in result["megabytes"]))

    def measure_uwcse(self):
        if not self.args.uwcse:
            print("UW-CSE is skipped: give --uwcse")
            return
        folds = sorted(Path(self.args.uwcse).glob("fold*"))[: 1 if self.quick else None]
        peer_fold_count = len(folds) if self.args.thorough else 1  # the folds that srlearn runs too
        for trees, target in ((1, 0.888), (10, 0.96)):
            print(f"UW-CSE with {trees} tree{'s' * (trees > 1)}; target AUC-ROC {target}")
            rrl_results = [self.run_job("rrl", "uwcse", fold, trees) for fold in folds]
            peer_results = [
                self.run_job("srlearn", "uwcse", fold, trees, "SRLBoost")
                for fold in folds[:peer_fold_count]
            ]
            seconds, rows = {}, [("rrl", rrl_results)] if peer_fold_count < len(folds) else []
            for library, runs in [
                *rows,
                ("rrl", rrl_results[:peer_fold_count]),
                ("srlearn", peer_results),
            ]:
                seconds[library] = fmean(run["seconds"] for run in runs)
                auc = fmean(run["auc"] for run in runs)
                print(
                    f"  {library:8} folds: {len(runs)} {seconds[library]:8.3f} s   "
                    f"AUC-ROC {auc:.3f}"
                )
            print_ratio("fit, to srlearn", seconds["srlearn"] / seconds["rrl"], 10)

    def measure_stepping(self):
        job = (0.3 if self.quick else 1, *(SIZES[:2] if self.quick else SIZES))
        rrl_results = self.run_job("rrl", "stepping", *job)
        simulators = ("pddlgym", "plado", "pymimir")
        peers = {name: self.run_job(name, name, *job, script="simulators") for name in simulators}
        for size, rrl_result in rrl_results.items():
            rates = {f"rrl {name}": result for name, result in rrl_result.items()}
            rates |= {name: peer_results[size] for name, peer_results in peers.items()}
            print(
                f"Steps per second, {size} blocks:",
                *(f"{name} {rate:,.0f};" for name, rate in rates.items()),
            )
            print_ratio("new states, to pddlgym", rrl_result["unseen"] / rates["pddlgym"], 10)
            print_ratio("new states, to plado", rrl_result["unseen"] / rates["plado"])
            print_ratio(
                "cached states, to grounded pymimir", rrl_result["seen"] / rates["pymimir"], 2
            )


def print_ratio(name, value, target=None):
    verdict = f" (target {target}x: {'met' if value >= target else 'MISSED'})" if target else ""
    print(f"  {name}: {value:,.2f}x{verdict}", flush=True)


def main():
    parts = ["trees", "scale", "stream", "uwcse", "stepping"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--quick", action="store_true", help="small sizes and one fold")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--uwcse", metavar="DIR", help="holds background.txt and fold1 to fold5")
    parser.add_argument(
        "--thorough", action="store_true", help="every peer configuration at every size and fold"
    )
    parser.add_argument(
        "--environments",
        metavar="DIR",
        default=Path.home() / ".cache" / "rrl-peers",
        help="where the peers are installed (default: %(default)s)",
    )
    benchmark = PeerBenchmark(parser.parse_args())
    for part in benchmark.args.only:
        getattr(benchmark, f"measure_{part}")()


if __name__ == "__main__":
    main()
