"""What users write and read: events, the thresholds document, limits, errors and strict JSON."""
