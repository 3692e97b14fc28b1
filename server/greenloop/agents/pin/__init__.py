"""Writes the test that pins a difference in behaviour. It needs no model."""
