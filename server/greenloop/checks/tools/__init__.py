"""The checks besides pytest and ruff: type checkers, commands and language servers."""
