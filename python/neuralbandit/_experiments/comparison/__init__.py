"""Policies × seeds: running them, keeping them and reading them."""
