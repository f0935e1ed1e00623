"""The real reader, loop and ledger over a fake world that fails, with a separate checker."""
