"""The third stage: facts in, thresholds out. It shares no state with the join."""
