# An editor behind your own password. It waits until the Secret exists:
#   kubectl create secret generic notebook-password --from-literal=password="$(openssl rand -hex 16)"
apiVersion: marimo.io/v1alpha1
kind: MarimoNotebook
metadata:
  name: password
spec:
  storage:
    size: 1Gi
  auth:
    password:
      secretKeyRef:
        name: notebook-password
        key: password
