"""Sweeps over domains, learners, settings and seeds, configured by a TOML file."""
