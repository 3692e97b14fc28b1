"""Checks the user's own code: only what a change can affect, and in a warm process."""
