"""Q-functions."""
