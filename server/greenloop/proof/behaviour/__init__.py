"""Calls the old and the new code with the tests' inputs and with nearby ones, to see what differs."""
