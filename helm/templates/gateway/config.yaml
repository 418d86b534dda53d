{{- include "belay.validate" . -}}
{{- $current := include "belay.configName" . -}}
{{- $files := dict $current (dict "belay.yaml" (printf "%s\n" (include "belay.config" .))) -}}
{{- /* Helm deletes what is no longer rendered, and a rollout that fails leaves the earlier pods to serve. */ -}}
{{- range without (include "belay.configsInUse" . | fromJsonArray) $current -}}
{{- with lookup "v1" "ConfigMap" $.Release.Namespace . }}{{ $_ := set $files .metadata.name .data }}{{ end -}}
{{- end -}}
{{- range $name, $data := $files }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "belay.selector" (list $ "gateway") | nindent 4 }}
  {{- /* Argo CD cannot look for those, so it prunes them only once the new pods are healthy. */}}
  annotations: { argocd.argoproj.io/sync-options: PruneLast=true }
data: {{- toYaml $data | nindent 2 }}
{{- end }}
