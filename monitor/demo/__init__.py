"""`demo`: the real service and client, around a simulated model."""
