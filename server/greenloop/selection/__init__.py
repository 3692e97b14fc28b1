"""Guesses which tests an edit is likeliest to break. A wrong guess costs time, never the truth."""
