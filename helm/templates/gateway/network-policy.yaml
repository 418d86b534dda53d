{{- with .Values.networkPolicy }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "belay.metadata" (list $ "gateway") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "belay.selector" (list $ "gateway") | nindent 6 }}
  policyTypes: [Ingress{{ if .restrictOutbound }}, Egress{{ end }}]
  ingress:
    - ports: [{ port: 8080 }]
      {{- with .clients }}
      from:
        {{- toYaml . | nindent 8 }}
        - podSelector:
            matchLabels: {{- include "belay.selector" (list $ "test") | nindent 14 }}
      {{- end }}
    {{- /* A new gateway's startup probe asks the others. */}}
    - ports: [{ port: 9090 }]
      from:
        - podSelector:
            matchLabels: {{- include "belay.selector" (list $ "gateway") | nindent 14 }}
        {{- with .scrapers }}{{ toYaml . | nindent 8 }}{{ end }}
  {{- if .restrictOutbound }}
  egress:
    {{- /* To any address, since a node's own DNS cache is no pod. */}}
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    - ports: [{ port: 6006 }, { port: 6379 }, { port: 9090 }]
      to:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: belay
              app.kubernetes.io/instance: {{ quote $.Release.Name }}
    {{- with .outbound }}{{ toYaml . | nindent 4 }}{{ end }}
  {{- end }}
{{- end }}
{{- end }}
