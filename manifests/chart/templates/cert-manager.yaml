{{- /* Through a long-lived CA, so that caBundle stays the same while the kubelet delivers a renewed certificate. */}}
{{- if .Values.webhook.certManager }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "metadata" (list . "self-signed") | nindent 2 }}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "metadata" (list . "ca") | nindent 2 }}
spec:
  isCA: true
  commonName: marimo-serverless
  duration: 87600h
  secretName: marimo-serverless-ca
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {name: marimo-serverless-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "metadata" (list . "ca") | nindent 2 }}
spec: {ca: {secretName: marimo-serverless-ca}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "metadata" (list . "webhook") | nindent 2 }}
spec:
  dnsNames: [marimo-serverless-webhook.{{ .Release.Namespace }}.svc]
  secretName: marimo-serverless-webhook-tls
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef: {name: marimo-serverless-ca}
{{- end }}
