# The folder datasets/ of the bucket my-bucket, at /data. The namespace must allow privileged containers.
#   kubectl create secret generic cw-credentials --from-literal=AWS_ACCESS_KEY_ID=... --from-literal=AWS_SECRET_ACCESS_KEY=...
apiVersion: marimo.io/v1alpha1
kind: MarimoNotebook
metadata:
  name: s3
spec:
  storage:
    size: 1Gi
  mounts:
    - cw://my-bucket/datasets:/data
