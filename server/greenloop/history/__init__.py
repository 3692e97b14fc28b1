"""The journal of runs, and the reports and figures made from it."""
