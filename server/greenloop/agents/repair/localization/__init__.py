"""Fault localization: finds the lines that are likeliest to make the tests fail."""
