"""Stands between tests and a local PostgreSQL, and gives each run throwaway copies."""
