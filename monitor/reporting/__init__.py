"""Turns a copy of the core's state into a summary, metrics, pages and terminal tables."""
