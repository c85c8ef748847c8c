"""Users' data: named features, tables, logs, estimates and warm starts."""
