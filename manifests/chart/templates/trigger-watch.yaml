{{- if eq .Values.trigger "watch" }}
{{- include "account" (list . "reconciler") }}
{{- include "deployment" (list . "reconciler" .Values.reconciler.resources .Values.reconciler.replicas) }}
{{- end }}
