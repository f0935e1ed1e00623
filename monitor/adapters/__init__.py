"""The outside world: Kafka, RocksDB, HTTP and files."""
