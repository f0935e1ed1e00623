"""Kafka in and out, for the service and for the serving side."""
