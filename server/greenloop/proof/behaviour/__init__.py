"""Calls the old and the new code with the tests' inputs and nearby ones, to see what differs."""
