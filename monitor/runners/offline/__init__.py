"""The core over files: `calibrate` and `replay`."""
