name: hand-over
kafka:
  bootstrap_servers: 127.0.0.1:19092
models:
  small: {task: answer, promise: shown, alpha: 0.05}
