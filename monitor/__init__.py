"""Serve with conformal thresholds that a running monitor keeps up to date.

The names here and in `monitor.scores` are the whole Python API. Every other module is private.
"""

from monitor.client.client import Client
from monitor.client.deciding import Decision
from monitor.client.reporter import Reporter

__all__ = ["Client", "Decision", "Reporter"]
