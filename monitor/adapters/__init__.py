"""Adapters for Kafka, RocksDB, HTTP and files."""
