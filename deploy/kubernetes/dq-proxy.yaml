apiVersion: apps/v1
kind: Deployment
metadata:
  name: dq-proxy
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: { app.kubernetes.io/name: dq-proxy }
  template:
    metadata:
      labels: { app.kubernetes.io/name: dq-proxy }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9464" }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: dq-proxy }
      containers:
        - name: dq-proxy
          image: dq
          ports:
            - { name: http, containerPort: 8470 }
            - { name: metrics, containerPort: 9464 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # The Service needs a moment to stop sending new connections here.
            preStop:
              exec: { command: [sleep, "5"] }
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/dq, readOnly: true }
            - { name: secrets, mountPath: /run/secrets/dq, readOnly: true }
      volumes:
        - name: config
          configMap: { name: dq-config }
        - name: secrets
          secret: { secretName: dq-secrets, defaultMode: 0440 }
---
apiVersion: v1
kind: Service
metadata:
  name: dq-proxy
spec:
  selector: { app.kubernetes.io/name: dq-proxy }
  ports:
    - { name: http, port: 8470, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: dq-proxy
spec:
  minAvailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: dq-proxy }
