# Two replicas on a PostgreSQL store. docs/operations.md has the steps, and the Secret that they need.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [dq-proxy.yaml]
# Its name holds a hash of the file, so that an edit restarts the replicas one by one.
configMapGenerator:
  - name: dq-config
    files: [dq.toml]
images:
  - name: dq
    newName: registry.example.com/dq
    newTag: 0.2.0
