"""The real reader, loop and service state over a fake world that fails, with a separate checker."""
