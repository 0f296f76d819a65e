# How the webhook is registered, but for its address.
common:
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  timeoutSeconds: 5
  rules:
    - {apiGroups: [marimo.io], apiVersions: [v1alpha1], resources: [marimos], operations: [CREATE, UPDATE], scope: Namespaced}
  # So labels, finalizers and owners can be edited while the webhook is down.
  matchConditions:
    - name: spec-or-annotations-change
      expression: >-
        request.operation == 'CREATE' || object.?spec != oldObject.?spec ||
        object.metadata.?annotations != oldObject.metadata.?annotations
configurations:
  - kind: MutatingWebhookConfiguration
    path: /mutate
    # A later webhook may change the spec, and with it the hash.
    webhook: {name: mutate.marimo.io, reinvocationPolicy: IfNeeded}
  - kind: ValidatingWebhookConfiguration
    path: /validate
    webhook: {name: validate.marimo.io}
