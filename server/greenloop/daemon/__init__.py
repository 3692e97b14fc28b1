"""One process for each repository, which keeps its agents' sessions warm between requests."""
