"""What a model infers of how its labels come, one question to a file. None needs a config key."""
