"""Saving a learner's whole state during training, and resuming from it."""

from rrl.storage.checkpoints.checkpoint import Checkpoint

__all__ = ["Checkpoint"]
