"""Checking the user's own code: only what a change can affect, in a warm process."""
