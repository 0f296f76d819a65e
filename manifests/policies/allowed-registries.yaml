# Every image in the Pod, wherever the notebook set it. The helper images are in the Pod too, so they are listed.
rules:
  - name: allowed-registries
    expression: >-
      (pod.spec.containers + pod.spec.?initContainers.orValue([])).all(c,
        c.image.startsWith('ghcr.io/marimo-team/') ||
        c.image.startsWith('registry.example.com/') ||
        c.image.matches('^(busybox|alpine/git):[^/]+$'))
    message: use images from ghcr.io/marimo-team or registry.example.com
