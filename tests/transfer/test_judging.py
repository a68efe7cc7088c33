import numpy as np
import pytest

from rrl import RrlError
from rrl.experiments.judging import estimate_gain, judge, over_time, tune
from rrl.experiments.runner import Runner
from rrl.experiments.statistics import Curve

BASELINE = Curve([0, 10, 20], [[0, 5, 10]] * 2)


def test_metrics_match_precomputed_values():
    metrics = judge(BASELINE, Curve([0, 10, 20], [[4, 14, 14], [4, 9, 12]]), source_cost=[1, 2])
    assert metrics.threshold == 9
    assert (metrics.jump_start.mean, metrics.final_gain.mean) == (4, 3)
    assert (metrics.baseline_time.mean, metrics.time.mean, metrics.total_time.mean) == (18, 7.5, 9)
    assert metrics.total_time_ratio.mean == 0.5
    assert metrics.area_ratio.mean == pytest.approx(1)  # areas of 230 and 170, against 100


def test_area_ratio_is_positive_for_a_gain_on_negative_scores():
    worse, better = Curve([0, 1], [[-10, -10]] * 2), Curve([0, 1], [[-5, -5]] * 2)
    assert judge(worse, better).area_ratio.mean == 0.5


def test_run_below_the_threshold_is_censored_at_its_end():
    metrics = judge(BASELINE, Curve([0, 10, 20], [[0, 0, 0], [9, 9, 9]]))
    assert (metrics.reached, metrics.time.mean) == (0.5, 10)


def test_curves_with_different_points_are_rejected():
    with pytest.raises(RrlError, match="same points"):
        judge(BASELINE, Curve([0, 1, 2], [[0, 5, 10]]))


def test_gain_interval_has_nominal_coverage():
    rng = np.random.default_rng(0)
    gains = [estimate_gain(rng.normal(1, 5, 10), rng.normal(0, 1, 10)) for _ in range(1000)]
    assert 0.93 < np.mean([bounds.low < 1 < bounds.high for bounds in gains]) < 0.98


def test_over_time_interpolates_the_moving_average():
    assert over_time([1, 1, 2], [2, 4, 8], [0, 2, 3, 9], window=2).tolist() == [3, 3, 4.5, 6]


def test_tune_selects_the_best_setting_on_held_out_seeds():
    runner, used_seeds = Runner(jobs=1), set()

    def score_setting(setting, seed):
        used_seeds.add(seed)
        return [-abs(setting - 2)]

    assert tune(runner, score_setting, [1, 2, 3]) == 2
    assert len(used_seeds) == 3 and used_seeds.isdisjoint(runner.generate_seeds(100))


def test_time_is_at_least_earliest():
    above = Curve([0, 10, 20], [[20, 20, 20], [20, 20, 20]])
    assert judge(BASELINE, above).time.mean == 0
    assert judge(BASELINE, above, earliest=[2, 4], source_cost=1).total_time.mean == 4
