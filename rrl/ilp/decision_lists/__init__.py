"""Induction of first-order decision lists that minimise regret (Fern, Yoon and Givan, 2006)."""
