"""One open workspace: its state, and all that changes it. `session.py` is the way in."""
