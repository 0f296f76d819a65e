# An editor with one NVIDIA GPU. The cluster needs NVIDIA's device plugin.
apiVersion: marimo.io/v1alpha1
kind: MarimoNotebook
metadata:
  name: gpu
spec:
  storage:
    size: 20Gi
  resources:
    requests: {cpu: 500m, memory: 4Gi}
    limits: {memory: 16Gi, nvidia.com/gpu: 1}
  podOverrides:
    tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
