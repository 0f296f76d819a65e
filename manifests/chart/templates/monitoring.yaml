{{- $monitoring := .Values.monitoring }}
{{- if $monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "metadata" (list . "metrics") | nindent 2 }}
    {{- range $name, $value := $monitoring.labels }}
    {{ quote $name }}: {{ quote $value }}
    {{- end }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: marimo-serverless}
    {{- /* Scraping a Knative Service would keep it from reaching zero. */}}
    matchExpressions: [{key: serving.knative.dev/service, operator: DoesNotExist}]
  endpoints: [{port: http}]
{{- end }}

{{- if $monitoring.alerts }}
{{- /* A group named after a trigger or platform expects its Deployment to be up. */}}
{{- $wanted := list "always" .Values.trigger .Values.webhook.platform }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "metadata" (list . "alerts") | nindent 2 }}
    {{- range $name, $value := $monitoring.labels }}
    {{ quote $name }}: {{ quote $value }}
    {{- end }}
spec:
  groups:
    {{- range (.Files.Get "files/alerts.yaml" | fromYaml).groups }}
    {{- if has (trimPrefix "marimo-serverless-" .name) $wanted }}
    - {{ toYaml . | indent 6 | trim }}
    {{- end }}
    {{- end }}
{{- end }}
