"""The experiment runner, its statistics and plots, and the published experiments."""

lazy from rrl.experiments.plots import Chart
lazy from rrl.experiments.report import Report, above, at_least, at_most
lazy from rrl.experiments.runner import Runner
lazy from rrl.experiments.statistics import Curve, interval, ratio

__all__ = "Chart", "Curve", "Report", "Runner", "above", "at_least", "at_most", "interval", "ratio"
