"""What a patch changes, compared as syntax, and what a test must do to have run it."""
