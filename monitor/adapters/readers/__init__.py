"""Reads rows from JSON, CSV and Parquet files, including the quirks of spreadsheets and other exporters."""
