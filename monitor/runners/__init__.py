"""The programs: each connects the core to adapters, and adds no feature of its own."""
