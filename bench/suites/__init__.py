"""A module for each subject. Each function marked `@measurement` is run by `scripts/bench`."""
