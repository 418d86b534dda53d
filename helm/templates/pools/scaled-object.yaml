{{- range $name, $pool := include "belay.pools" . | fromYaml }}
{{- with $pool.autoscaling }}
{{- if .enabled }}
{{- $series := printf `namespace=%q, job="%s-admin", pool=%q` $.Release.Namespace (include "belay.name" $) $name }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{- include "belay.metadata" (list $ (printf "pool-%s" $name)) | nindent 2 }}
spec:
  scaleTargetRef:
    name: {{ include "belay.name" $ }}-pool-{{ $name }}
  minReplicaCount: {{ .minReplicas }}
  maxReplicaCount: {{ .maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      {{- /* KEDA's own choice adds keda-hpa-, and it refuses a name that then passes 63 characters. */}}
      name: {{ include "belay.name" $ }}-pool-{{ $name }}
      behavior: {{- include "belay.scaleDown" $ | nindent 8 }}
  triggers:
    - type: prometheus
      metricType: Value
      metadata:
        serverAddress: {{ quote .prometheusUrl }}
        {{- /* Every gateway reports the whole pool, so their sums cancel. Reserved slots are never admitted to. */}}
        query: >-
          100 * sum(belay_slots{ {{- $series }}, state="used"})
          / clamp_min(sum(belay_slots{ {{- $series }}, state=~"used|free"}), 1)
        threshold: {{ quote .occupancyPercent }}
        {{- /* No data must not read as an empty pool. */}}
        ignoreNullValues: "false"
    {{- /* A call on an offline model costs only while its caller talks, so talkative callers fill it before its slots. */}}
    {{- if and (eq $pool.type "engine") (eq $pool.runtime "offline") }}
    - type: prometheus
      metricType: Value
      metadata:
        serverAddress: {{ quote .prometheusUrl }}
        query: >-
          100 * avg(avg_over_time(belay_engine_load{namespace={{ quote $.Release.Namespace }}, job="{{ include "belay.name" $ }}-pool-{{ $name }}"}[1m]))
        threshold: {{ .loadPercent | default 50 | quote }}
        ignoreNullValues: "false"
    {{- end }}
{{- end }}
{{- end }}
{{- end }}
