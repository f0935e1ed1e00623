kafka:
  bootstrap_servers: kafka:9092
thresholds_file: /run/conformal/thresholds.json
models:
  quiz: {task: classification, alpha: 0.1}
