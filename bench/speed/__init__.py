"""The speed benchmark. __main__.py runs its parts."""
