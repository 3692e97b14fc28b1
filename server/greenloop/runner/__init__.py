"""Runs pytest on a snapshot, and remembers the results. `runner.py` is the way in."""
