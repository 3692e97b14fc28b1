"""From a patch to a verdict. Start with `pipeline.py`, which lists the steps."""
