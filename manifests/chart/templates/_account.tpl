{{/* A service account, with the grants of files/rbac/ROLE.yaml. Takes the root and the role. */}}
{{- define "account" -}}
{{- $root := first . }}{{ $role := last . }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "metadata" . | nindent 2 }}
{{- if or (ne $role "webhook") (eq (include "tls" $root) "self") }}
{{- range $scope, $rules := $root.Files.Get (printf "files/rbac/%s.yaml" $role) | fromYaml }}
{{- $namespaces := get (dict "cluster" list "ownNamespace" (list $root.Release.Namespace) "notebookNamespaces" $root.Values.watchNamespaces) $scope }}
{{- range $namespace := $namespaces | default (list "") }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- include "clusterMetadata" $role | nindent 2 }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
rules:
  {{- toYaml $rules | nindent 2 }}
  {{- if and $root.Values.ownerChangesNeedDelete (has $role (list "reconciler" "function")) }}
  {{- /* Never used to delete. OwnerReferencesPermissionEnforcement asks for it before an owner may change. */}}
  - {apiGroups: [""], resources: [services, persistentvolumeclaims], verbs: [delete]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include "clusterMetadata" $role | nindent 2 }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: marimo-serverless-{{ $role }}}
subjects:
  - {kind: ServiceAccount, name: marimo-serverless-{{ $role }}, namespace: {{ quote $root.Release.Namespace }}}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
