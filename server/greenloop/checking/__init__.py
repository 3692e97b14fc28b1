"""Checks the user's own code: first the likely tests in a warm process, then the whole suite."""
