"""Planners, executors, the reviewer and the reflector."""
