"""Records what crosses the program's borders while a test runs."""
