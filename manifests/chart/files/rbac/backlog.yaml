# Granted in every namespace, or only in `watchNamespaces`.
notebookNamespaces:
  - {apiGroups: [marimo.io], resources: [marimos], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods, services, configmaps, persistentvolumeclaims], verbs: [list, watch]}
