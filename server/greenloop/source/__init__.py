"""Reads Python source, in any syntax that a project may use: trees, outlines, names and imports."""
