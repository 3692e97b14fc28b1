"""Running pytest and ruff in a sandbox, and judging a patch by before and after."""
