"""Users' tables, from files and frames, read through DuckDB into named columns."""
