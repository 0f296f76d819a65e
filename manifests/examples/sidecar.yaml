# A sidecar that serves the folder public/ on port 8080 of the notebook's Service.
# A sidecar's port is not behind the notebook's token.
apiVersion: marimo.io/v1alpha1
kind: MarimoNotebook
metadata:
  name: sidecar
spec:
  storage:
    size: 1Gi
  sidecars:
    - name: files
      image: busybox:1.36
      command: [sh, -c]
      args:
        - |
          mkdir -p /home/marimo/notebooks/public
          trap exit TERM
          httpd -f -p 8080 -h /home/marimo/notebooks/public & wait
      exposePort: 8080
      resources:
        requests: {cpu: 10m, memory: 16Mi}
        limits: {memory: 64Mi}
      # What a restricted namespace asks of every container.
      securityContext:
        runAsUser: 1000
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
