"""Reads from and writes to Kafka, for the monitor and for its clients."""
