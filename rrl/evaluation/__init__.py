"""Solving and evaluating problems, and exact optima to compare with."""
