"""Reads rows from JSON and CSV files, including the quirks of spreadsheets and other exporters."""
