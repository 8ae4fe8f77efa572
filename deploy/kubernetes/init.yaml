# Creates the store, once. It is no part of the kustomization: were it run at each start, a store
# that was lost would be replaced by an empty one, and nobody would be told.
apiVersion: batch/v1
kind: Job
metadata:
  name: dq-init
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: init
          image: registry.example.com/dq:0.2.0
          args: [init]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/dq, readOnly: true }
            - { name: secrets, mountPath: /run/secrets/dq, readOnly: true }
      volumes:
        - name: config
          configMap: { name: dq-init }
        - name: secrets
          secret: { secretName: dq-secrets, defaultMode: 0440 }
