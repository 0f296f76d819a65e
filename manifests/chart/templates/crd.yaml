{{- /*
A template, because Helm never upgrades what is in crds/. Deleting it would delete every notebook, so Helm and
Argo CD are told to keep it, and it lacks the label by which the rest is uninstalled.
*/}}
{{- $crd := .Files.Get "files/crd.yaml" | fromYaml }}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false,Prune=false" }}
{{- toYaml (merge $crd (dict "metadata" (dict "annotations" $keep))) }}
