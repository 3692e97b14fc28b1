"""Which tests a change can affect, and in what order they should run."""
