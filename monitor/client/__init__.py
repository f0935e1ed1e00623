"""The serving side. It imports Kafka only when asked to read from it, and no store or server."""
