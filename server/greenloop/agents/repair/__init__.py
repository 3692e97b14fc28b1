"""The built-in executor: repairs that need no model and no network."""
