"""What the suites play: simulated worlds, and public data sets."""
