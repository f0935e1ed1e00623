"""Each benchmark measures some work beside its baseline, in one run. `make bench` runs them."""
