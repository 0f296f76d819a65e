{{- /* Whoever may edit a namespace may already create Pods there, which is what a notebook amounts to. */}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "clusterMetadata" "view" | nindent 2 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [marimo.io], resources: [marimos, marimos/status], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "clusterMetadata" "edit" | nindent 2 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [marimo.io]
    resources: [marimos]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
