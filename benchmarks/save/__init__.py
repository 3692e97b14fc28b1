"""The benchmark of checks on save. Run it with `python benchmarks/on_save.py`."""
