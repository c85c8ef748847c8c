"""Streams of rounds, the driver of the round loop, and what it records."""
