"""The HTTP server and its routes, and requests to a running monitor."""
