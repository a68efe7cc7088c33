"""Commands and the console."""
