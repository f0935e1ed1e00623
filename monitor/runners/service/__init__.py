"""`run`: the core between Kafka, a state folder and HTTP."""
