name: ticket-routing
kafka:
  bootstrap_servers: 127.0.0.1:19092
models:
  # Few labels, so that a short trial leaves warm-up. Keep the default in production.
  tickets: {task: classification, alpha: 0.1, never_empty: true, min_labels: 20}
