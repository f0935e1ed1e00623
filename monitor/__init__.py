"""Serve with conformal thresholds that a running monitor keeps up to date, or try them on data.

The names here and in `monitor.scores` are the whole Python API. Every other module is private.
"""

from monitor.client.client import Client
from monitor.client.deciding import Decision
from monitor.client.reporter import Reporter
from monitor.notebook import calibrate, replay

__all__ = ["Client", "Decision", "Reporter", "calibrate", "replay"]
