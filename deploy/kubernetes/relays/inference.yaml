apiVersion: apps/v1
kind: Deployment
metadata:
  name: inference
spec:
  replicas: 3
  selector:
    matchLabels: {app.kubernetes.io/name: inference}
  template:
    metadata:
      labels: {app.kubernetes.io/name: inference}
    spec:
      initContainers:
        # No probes. Startup would hold inference back; readiness, or a restart by liveness, would
        # take it out of service.
        - name: relay
          image: conformal-monitor
          restartPolicy: Always
          command: [keep-running, conformal-monitor]
          args: [relay, --port, "9464", --file, /run/conformal/thresholds.json]
          envFrom:
            - configMapRef: {name: conformal-kafka, optional: true}
            - secretRef: {name: conformal-kafka, optional: true}
          ports:
            - {name: conformal, containerPort: 9464}
          resources:
            requests: {cpu: 20m, memory: 256Mi}
            limits: {cpu: 500m, memory: 256Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: thresholds, mountPath: /run/conformal}
      containers:
        - name: inference
          image: your-inference-image
          env:
            - {name: THRESHOLDS_SOURCE, value: "http://127.0.0.1:9464"}  # Or the file below.
          volumeMounts:
            - {name: thresholds, mountPath: /run/conformal, readOnly: true}
      volumes:
        - name: thresholds
          emptyDir: {}  # No sizeLimit: going over one evicts the pod.
