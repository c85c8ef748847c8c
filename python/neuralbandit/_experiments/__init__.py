"""Comparisons over many seeds, their plots, and the paper's figures."""
