"""Rules about source code, for the linter."""
