"""Facts in, thresholds out. Keyed by model alone, and shares no state with the join."""
