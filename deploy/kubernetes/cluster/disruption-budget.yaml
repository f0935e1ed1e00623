# Each worker that leaves makes the others rebuild its state from Kafka.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: conformal-monitor
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: conformal-monitor}
