apiVersion: apps/v1
kind: Deployment
metadata:
  name: inference
spec:
  template:
    spec:
      # The relay is stopped after inference, and then flushes for up to 20 seconds.
      terminationGracePeriodSeconds: 60
      initContainers:
        - name: relay
          args: [relay, --decide, --port, "9464", --file, /run/conformal/thresholds.json]
          # It listens on the pod's address so that it can be scraped, and so needs a token.
          env:
            - name: CONFORMAL_HTTP__TOKEN
              valueFrom:
                secretKeyRef: {name: conformal-relay, key: token, optional: true}
          resources:
            requests: {cpu: 250m, memory: 384Mi}
            limits: {cpu: "1", memory: 384Mi}
      containers:
        - name: inference
          env:
            - {name: RELAY_URL, value: "http://127.0.0.1:9464"}
            - name: RELAY_TOKEN
              valueFrom:
                secretKeyRef: {name: conformal-relay, key: token, optional: true}
