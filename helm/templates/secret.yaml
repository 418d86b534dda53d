{{- if not .Values.existingSecret }}
{{- /* A new BELAY_SECRET would void every token, so it outlives an uninstall, and each render repeats what it holds. */}}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (include "belay.name" .)).data | default dict }}
{{- $fresh := dict "BELAY_SECRET" (randAlphaNum 48 | b64enc) "REDIS_PASSWORD" (randAlphaNum 32 | b64enc) }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "belay.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "belay.selector" (list . "gateway") | nindent 4 }}
  annotations: { helm.sh/resource-policy: keep }
data: {{- merge $kept $fresh | toYaml | nindent 2 }}
{{- end }}
