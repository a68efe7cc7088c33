"""A 2D soccer simulator with the RoboCup server's physics, and the games played on it."""

from rrl.worlds.soccer.animation import animate
from rrl.worlds.soccer.breakaway import BreakAway
from rrl.worlds.soccer.keepaway import AlwaysHold, Giveaway, HandCoded, Keepaway

__all__ = ["AlwaysHold", "BreakAway", "Giveaway", "HandCoded", "Keepaway", "animate"]
