"""Reads rows from JSON and CSV files, as people really save them."""
