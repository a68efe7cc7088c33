"""Transfer from 3 v 2 to 4 v 3 Keepaway (Ponsen et al., Table 2), and negative transfer."""

from functools import cache, lru_cache, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from rrl import TaskMapping
from rrl.agents.episodic import EpisodicLearner
from rrl.agents.td import Sarsa
from rrl.experiments import Chart, Curve, Report, Runner, at_least, at_most
from rrl.experiments.judging import BASELINE, TransferMetrics, compute_threshold, judge, tune
from rrl.experiments.published import keepaway_policies, soccer
from rrl.experiments.published.soccer import CYCLES_PER_HOUR, SoccerHyperparameters
from rrl.transfer import calibration, guard, reuse, value_function
from rrl.worlds.soccer import Giveaway, Keepaway

RUNS, FIELD_SIDE = 20, 25.0
SOURCE_LENGTHS, GIVEAWAY_LENGTH = (100, 1000, 3000), 1000  # episodes
HOURS = np.linspace(0, 10, 101)
FINAL_POINTS = 20  # averaged for the final score
REUSE, COPY = "Q-value reuse", "value function transfer"
GRID = [SoccerHyperparameters(*pair) for pair in product((0.06, 0.125, 0.25), (0.01, 0.05))]

MAPPING = """\
like(Player, Player).
like(k4, k3).
like(t3, t2).

variable_map(dist(A, B), dist(C, D)) :- target_variable(dist(A, B)), like(A, C), like(B, D),
    source_variable(dist(C, D)).
variable_map(min_dist(A), min_dist(B)) :- action_map(pass(A), pass(B)).
variable_map(min_angle(A), min_angle(B)) :- action_map(pass(A), pass(B)).

action_map(hold, hold).
action_map(pass(A), pass(B)) :- target_action(pass(A)), like(A, B), source_action(pass(B)).
"""


class Variant(NamedTuple):
    """A 4 v 3 learner. With `optimism` it is `Calibrated`, and weights are copied by action."""

    method: str = BASELINE
    source_episodes: int = 0
    optimism: float | None = None
    params: SoccerHyperparameters = SoccerHyperparameters()
    source: type[Keepaway] = Keepaway
    guarded: bool = False

    def __str__(self) -> str:
        parts = [
            self.method,
            self.source_episodes and f"{self.source_episodes} {self.source.__name__} episodes",
            self.optimism is not None and f"calibrated at {self.optimism:g}",
            self.params != SoccerHyperparameters() and str(self.params),
            self.guarded and "guarded",
        ]
        return ", ".join(str(part) for part in parts if part)


class RunResult(NamedTuple):
    curve: np.ndarray
    source_hours: float
    first_score_hours: float  # the duration of the episodes that the first score averages
    guard_kept_source: bool


@lru_cache(maxsize=8)
def train_source(game: type[Keepaway], episodes: int, seed: int) -> Sarsa:
    agent = SoccerHyperparameters().make_sarsa(game(3, 2, FIELD_SIDE), seed + 1)
    return agent.learn(episodes=episodes)


@cache
def get_mapping() -> TaskMapping:
    return TaskMapping.from_rules(Keepaway(4, 3, FIELD_SIDE), Keepaway(3, 2, FIELD_SIDE), MAPPING)


def build_learner(variant: Variant, source_q: Any, seed: int) -> EpisodicLearner:
    game, params, optimism = Keepaway(4, 3, FIELD_SIDE), variant.params, variant.optimism
    q: Any = params.make_cmac(game)
    if variant.method == COPY:
        by_action = optimism is not None
        q = value_function.transfer_values(source_q, get_mapping(), q, by_action=by_action)
    elif variant.method == REUSE:
        q = reuse.QValueReuse(source_q, TaskMapping.by_name(game, get_mapping().source), q)
    sarsa = params.make_sarsa(game, seed, q)
    agent = sarsa if optimism is None else calibration.Calibrated(sarsa, optimism=optimism)
    return guard.Guard(agent, params.make_sarsa(game, seed), seed) if variant.guarded else agent


def run_variant(variant: Variant, stop_score: float, seed: int) -> RunResult:
    source = train_source(variant.source, variant.source_episodes, seed)
    agent = build_learner(variant, source.q, seed)
    curve = soccer.measure_learning_curve(agent, HOURS, stop_score)
    first_steps = sum(episode.steps for episode in agent.episodes[: soccer.WINDOW])
    kept = isinstance(agent, guard.Guard) and bool(agent.kept)
    return RunResult(curve, source.steps / CYCLES_PER_HOUR, first_steps / CYCLES_PER_HOUR, kept)


def run_variants(stop_scores: dict[Variant, float], seed: int) -> list[RunResult]:
    """Run all variants in the same process, so that they reuse the cached sources."""
    return [run_variant(variant, stop_score, seed) for variant, stop_score in stop_scores.items()]


def score_variant(threshold: float, variant: Variant, seed: int) -> float:
    """Return the hours to `threshold`, negated so that higher is better."""
    result = run_variant(variant, threshold, seed)
    (hours,) = Curve(HOURS, result.curve).time_spent(threshold)
    return -max(hours, result.first_score_hours)


def tune_variants(runner: Runner, threshold: float, source_episodes: int) -> list[Variant]:
    """Return the best of 18 baselines and of 18 transfer learners. Both may be optimistic."""
    baselines = [Variant(params=p._replace(initial=v)) for p, v in product(GRID, (60, 100, 140))]
    transfers = [Variant(COPY, source_episodes, v, p) for p, v in product(GRID, (0, 1, 2))]
    score = partial(score_variant, threshold)
    return [tune(runner, score, variants, 4) for variants in (baselines, transfers)]


def run(runner: Runner, source_lengths: tuple[int, ...] = SOURCE_LENGTHS) -> Report:
    report = keepaway_policies.run(runner, FIELD_SIDE)
    baseline, longest = Variant(), source_lengths[-1]
    results = {baseline: runner.repeat(partial(run_variant, baseline, np.inf), RUNS, BASELINE)}

    def get_curve(variant: Variant) -> Curve:
        return Curve(HOURS, [result.curve for result in results[variant]])

    threshold = compute_threshold(get_curve(baseline), last=FINAL_POINTS)
    tuned_baseline, tuned_transfer = tune_variants(runner, threshold, longest)
    negative = Variant(COPY, GIVEAWAY_LENGTH, source=Giveaway)
    guarded = negative._replace(guarded=True)
    plotted = [Variant(COPY, longest), Variant(COPY, longest, 1), tuned_baseline]
    variants = [
        Variant(optimism=1),
        *(Variant(m, n, v) for m, v, n in product((REUSE, COPY), (None, 1), source_lengths)),
        *(tuned_baseline, tuned_transfer, negative, guarded, negative._replace(optimism=1)),
        Variant(COPY, longest, 1, guarded=True),
    ]
    stop_scores = {variant: np.inf if variant in plotted else threshold for variant in variants}
    by_seed = runner.repeat(partial(run_variants, stop_scores), RUNS, "transfer")
    results.update(zip(stop_scores, map(list, zip(*by_seed, strict=True)), strict=True))

    def compare(variant: Variant, reference: Variant) -> TransferMetrics:
        _, costs, first_hours, _ = zip(*results[variant], strict=True)
        options: Any = {"threshold": threshold, "source_cost": costs, "earliest": first_hours}
        return judge(get_curve(reference), get_curve(variant), last=FINAL_POINTS, **options)

    metrics = {variant: compare(variant, baseline) for variant in results}
    for variant in results:
        row = metrics[variant].to_row(str(variant)) | {"time ratio": metrics[variant].time_ratio}
        if stop_scores.get(variant) == threshold:
            del row["final"], row["area ratio"]
        if variant.guarded:
            row["source kept"] = np.mean([result.guard_kept_source for result in results[variant]])
        report.table.append(row)
    tuned_ratio = compare(tuned_transfer, tuned_baseline).time_ratio
    report.table.append({"method": "tuned transfer over tuned baseline", "time ratio": tuned_ratio})

    def compute_reduction(method: str, metric: str = "time_ratio") -> float:
        """As in Table 2, use the best source length. The effect of calibration is included."""
        return 1 - min(getattr(metrics[Variant(method, n, 1)], metric).mean for n in source_lengths)

    report.claims += [
        at_least(f"{COPY}: cut in 4 v 3 time", compute_reduction(COPY), 0.7),
        at_least(f"{COPY}: cut in total time", compute_reduction(COPY, "total_time_ratio"), 0.4),
        at_least(f"{REUSE}: cut in 4 v 3 time", compute_reduction(REUSE), 0.4),
        at_least("both sides tuned: cut in 4 v 3 time", 1 - tuned_ratio.mean, 0.4),
        at_least("from Giveaway: time ratio", metrics[negative].time_ratio.mean, 1.0),
        at_most("from Giveaway, guarded: time ratio", metrics[guarded].time_ratio.mean, 1.1),
    ]
    curves = {str(variant): get_curve(variant) for variant in (baseline, *plotted)}
    levels = {f"threshold, {threshold:.2f} s": threshold}
    report.charts["keepaway"] = Chart("4 v 3 Keepaway", *soccer.AXIS_LABELS, curves, levels)
    report.files["mapping.pl"] = MAPPING
    return report
