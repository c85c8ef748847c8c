"""Logged decisions: keeping them, scoring policies on them and learning from them."""
