"""From records to thresholds, with no I/O and no clock.

A record passes through `ingest`, `join` and `models`, in that order. `engine` connects the three.
"""
