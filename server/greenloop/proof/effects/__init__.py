"""Compares what the tests already see, but do not assert, on the two sides of a change."""
