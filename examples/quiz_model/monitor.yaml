name: quiz-model
kafka:
  bootstrap_servers: 127.0.0.1:19092
models:
  # Both are sent the same probabilities, and one label judges both.
  adaptive: {task: classification, alpha: 0.1, window: 300}
  frozen: {task: classification, alpha: 0.1, window: 300, adapt: frozen}
