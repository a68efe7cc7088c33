"""Rule and greedy policies, option execution and the loop guard."""
