"""Writes the Prometheus rules and Grafana's files from one set of definitions."""
