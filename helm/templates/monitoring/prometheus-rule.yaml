{{- with .Values.prometheusRule }}
{{- if .enabled }}
{{- $gateways := printf `namespace="%s", job="%s-admin"` $.Release.Namespace (include "belay.name" $) }}
{{- $engines := printf `namespace="%s", job=~"%s-pool-.+"` $.Release.Namespace (include "belay.name" $) }}
{{- $offline := list }}
{{- range $name, $pool := include "belay.pools" $ | fromYaml }}
{{- if or (eq $pool.runtime "offline") $pool.config.secondPass }}{{ $offline = append $offline $name }}{{ end }}
{{- end }}
{{- $rules := $.Files.Get "alerts.yaml" | replace "GATEWAYS" $gateways | replace "ENGINES" $engines | replace "OFFLINE_POOLS" (join "|" $offline) }}
{{- $rules = replace "STREAMING_P95" (toString .finalizeP95Seconds) $rules }}
{{- $rules = replace "OFFLINE_P95" (maxf .finalizeP95Seconds (.offlineFinalizeP95Seconds | default 1) | toString) $rules }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "belay.metadata" (list $ "monitoring") | nindent 2 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  groups:
    - name: belay
      rules: {{- fromYamlArray $rules | toYaml | nindent 8 }}
{{- end }}
{{- end }}
