"""`relay`: thresholds, and with `--decide` decisions, for the one pod that it runs in."""
