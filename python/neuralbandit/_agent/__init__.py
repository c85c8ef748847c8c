"""Serving: named features and arms, late rewards, and a journal that survives a crash."""
