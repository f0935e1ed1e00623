# Not a Deployment, whose rollout would start a second monitor before it stopped the first.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: conformal-monitor
spec:
  replicas: 1  # For more, use ../cluster.
  serviceName: conformal-monitor
  podManagementPolicy: Parallel  # The default waits for a broken pod before it rolls out the fix.
  selector:
    matchLabels: {app.kubernetes.io/name: conformal-monitor}
  template:
    metadata:
      labels: {app.kubernetes.io/name: conformal-monitor}
    spec:
      automountServiceAccountToken: false
      securityContext:
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: monitor
          image: conformal-monitor
          args: [run, --config, /etc/conformal/monitor.yaml]
          envFrom:
            - configMapRef: {name: conformal-kafka}
            - secretRef: {name: conformal-kafka, optional: true}
            - secretRef: {name: conformal-pins, optional: true}
          ports:
            - {name: http, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            failureThreshold: 120  # A large calibration file is read before the port opens.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {cpu: "2", memory: 1Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: config, mountPath: /etc/conformal, readOnly: true}
            - {name: state, mountPath: /var/lib/conformal}
      volumes:
        - name: config
          configMap: {name: conformal-monitor}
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
  clusterIP: None  # An address for each pod, so that Prometheus can scrape every one.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: conformal-monitor}
  ports:
    - {name: http, port: 9464}
