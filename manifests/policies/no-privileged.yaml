# Covers sidecars, podOverrides and the sidecar that each cw:// mount adds.
rules:
  - name: no-privileged
    expression: >-
      (pod.spec.containers + pod.spec.?initContainers.orValue([])).all(c,
        !c.?securityContext.?privileged.orValue(false))
    message: "privileged containers are not allowed here: remove privileged, and any cw:// mount"
