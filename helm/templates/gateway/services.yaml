apiVersion: v1
kind: Service
metadata:
  name: {{ include "belay.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "belay.selector" (list . "gateway") | nindent 4 }}
  {{- with .Values.gateway.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.gateway.service.type }}
  selector: {{- include "belay.selector" (list . "gateway") | nindent 4 }}
  ports:
    - { name: api, port: {{ .Values.gateway.service.port }}, targetPort: api{{ if .Values.gateway.tlsSecret }}, appProtocol: https{{ end }} }
---
{{- /* A Service of its own, so that a LoadBalancer never exposes the admin port. */}}
apiVersion: v1
kind: Service
metadata: {{- include "belay.metadata" (list . "admin") | nindent 2 }}
spec:
  clusterIP: None
  {{- /* A draining gateway is unready, and still carries calls that have to be measured. */}}
  publishNotReadyAddresses: true
  selector: {{- include "belay.selector" (list . "gateway") | nindent 4 }}
  ports:
    - { name: admin, port: 9090, targetPort: admin }
