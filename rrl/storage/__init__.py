"""Atomic files, versioned documents, checkpoints and their migrations."""
