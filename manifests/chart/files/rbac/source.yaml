# For Knative's ApiServerSource adapters. Knative insists on all three verbs.
notebookNamespaces:
  - {apiGroups: [marimo.io], resources: [marimos], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods, services, configmaps, persistentvolumeclaims], verbs: [get, list, watch]}
