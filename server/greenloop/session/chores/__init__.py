"""What is worked out for the editor between saves. `chores.py` decides when."""
