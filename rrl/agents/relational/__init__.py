"""The default learner: approximate policy iteration over first-order decision lists."""
