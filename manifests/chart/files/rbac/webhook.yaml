# Granted only while the webhook manages its own certificate. Judging a notebook takes no permission.
cluster:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [marimo-serverless]
    verbs: [get, patch]
ownNamespace:
  # Limited by name, `create` works only through server-side apply.
  - {apiGroups: [""], resources: [secrets], resourceNames: [marimo-serverless-webhook], verbs: [get, create, patch]}
