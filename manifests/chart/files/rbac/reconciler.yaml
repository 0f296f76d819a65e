# Granted in every namespace, or only in `watchNamespaces`.
notebookNamespaces:
  - {apiGroups: [marimo.io], resources: [marimos], verbs: [get, list, watch]}
  - {apiGroups: [marimo.io], resources: [marimos/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods, configmaps], verbs: [get, list, watch, create, patch, delete]}
  # No delete: these go with their owner, or stay.
  - {apiGroups: [""], resources: [services, persistentvolumeclaims], verbs: [get, list, watch, create, patch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [""], resources: [resourcequotas], verbs: [list]}
