"""Prices an order of books."""
