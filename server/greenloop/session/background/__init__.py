"""What is worked out for the editor between saves. `scheduler.py` decides when."""
