"""The experiments that `rrl reproduce` reruns."""
