# Not a Deployment, whose rollout would start a second monitor before it stopped the first.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: inference
spec:
  replicas: 1  # For more, use ../relays.
  serviceName: conformal-monitor
  podManagementPolicy: Parallel  # The default waits for a broken pod before it rolls out the fix.
  selector:
    matchLabels: {app.kubernetes.io/name: inference}
  template:
    metadata:
      labels: {app.kubernetes.io/name: inference}
    spec:
      securityContext:
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
      initContainers:
        # No probes. Startup would hold inference back; readiness, or a restart by liveness, would
        # take it out of service.
        - name: monitor
          image: conformal-monitor
          restartPolicy: Always
          command: [keep-running, conformal-monitor]
          args: [run, --config, /etc/conformal/monitor.yaml]
          envFrom:
            - secretRef: {name: conformal-kafka, optional: true}
            - secretRef: {name: conformal-pins, optional: true}
          ports:
            - {name: conformal, containerPort: 9464}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {cpu: "1", memory: 1Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: config, mountPath: /etc/conformal, readOnly: true}
            - {name: state, mountPath: /var/lib/conformal}
            - {name: thresholds, mountPath: /run/conformal}
      containers:
        - name: inference
          image: your-inference-image
          env:
            - {name: THRESHOLDS_SOURCE, value: "http://127.0.0.1:9464"}  # Or the file below.
          volumeMounts:
            - {name: thresholds, mountPath: /run/conformal, readOnly: true}
      volumes:
        - name: config
          configMap: {name: conformal-monitor, optional: true}
        - name: thresholds
          emptyDir: {}  # No sizeLimit: going over one evicts the pod.
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: conformal-monitor
spec:
  clusterIP: None
  publishNotReadyAddresses: true  # The monitor is worth scraping while inference is not ready.
  selector: {app.kubernetes.io/name: inference}
  ports:
    - {name: http, port: 9464}
