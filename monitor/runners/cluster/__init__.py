"""`cluster`: the core in three stages, hosted on Quix Streams."""
