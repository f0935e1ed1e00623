apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: conformal-monitor
spec:
  replicas: 3
  template:
    spec:
      containers:
        - name: monitor
          image: conformal-monitor-cluster  # Built with EXTRAS=cluster.
          args: [cluster, --config, /etc/conformal/monitor.yaml]
          env:
            # The first worker inherits the single monitor's volume, and must leave its state alone.
            - {name: CONFORMAL_STATE_DIR, value: /var/lib/conformal/cluster}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: conformal-monitor}
