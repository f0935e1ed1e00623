"""The statistics that turn scores into a threshold."""
