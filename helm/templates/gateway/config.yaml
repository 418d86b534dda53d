{{- include "belay.validate" . -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "belay.metadata" (list . "gateway") | nindent 2 }}
data:
  belay.yaml: | {{- include "belay.config" (list . dict) | nindent 4 }}
  {{- with include "belay.voiceModel" . }}
  with-voice-model.yaml: | {{- include "belay.config" (list $ (dict "voiceModel" .)) | nindent 4 }}
  {{- end }}
