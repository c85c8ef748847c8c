"""Checks of arguments, limits and files, which every other part uses."""
