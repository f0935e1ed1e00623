"""The first stage: from a record to checked events, or to a counted refusal."""
