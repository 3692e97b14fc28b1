"""Runs inside the project's interpreter: the standard library and pytest only, Python 3.9+.

PYTEST_DONT_REWRITE
"""
