# The broker's address is in kustomization.yaml, as the relays need it too.
models:
  quiz: {task: classification, alpha: 0.1}
