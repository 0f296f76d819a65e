{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "metadata" (list . "ingress") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: marimo-serverless}
  policyTypes: [Ingress]
  ingress:
    {{- /* No selector can name the API server, which is often outside the cluster. */}}
    - ports: [{port: 9443}]
    {{- with .Values.networkPolicy.fromNamespaces }}
    - from:
        - namespaceSelector:
            matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}]
    {{- end }}
{{- end }}
