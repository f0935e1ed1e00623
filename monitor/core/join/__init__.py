"""The second stage: matches labels with predictions by id, and reports the results as facts."""
