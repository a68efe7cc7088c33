"""The interfaces that every method shares, exploration, and the one episode loop."""
