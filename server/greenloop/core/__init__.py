"""Frozen values, the loop, its routing and its protocols. Nothing here does I/O."""
