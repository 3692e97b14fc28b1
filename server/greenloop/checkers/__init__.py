"""The checks besides pytest: ruff, type checkers, commands, language servers, the formatter."""
