{{- $english := list }}
{{- range $name, $pool := include "belay.pools" . | fromYaml }}
{{- $languages := $pool.config.languages | default (list "en") | join " " }}
{{- $english = append $english (printf "%s:%t" $name (regexMatch "(^| )en\\b" $languages)) }}
{{- end -}}
apiVersion: v1
kind: Pod
metadata:
  {{- include "belay.metadata" (list . "test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "belay.pod" (list . .Values.gateway) | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: transcribe
      {{- include "belay.container" (list . .Values.image) | nindent 6 }}
      command:
        - sh
        - -ec
        - |
          token=`belay token --tenant helm-test --scope stt:listen --ttl 10m`
          # Gateways may take a while to see pods that have just become ready.
          hear() {
            for attempt in `seq 12`; do
              belay transcribe samples/three-turns.wav --url "$URL" --token "$token" --model "$1" && return
              sleep 5
            done
            return 1
          }
          for pool in $POOLS; do
            text=`hear "${pool%:*}"`
            echo "${pool%:*}: $text"
            if [ "${pool#*:}" = true ] && ! echo "$text" | grep -qiF -e "$EXPECT"; then
              echo "expected to hear: $EXPECT" >&2
              exit 1
            fi
          done
      env:
        - name: URL
          value: {{ include "belay.scheme" . }}://{{ include "belay.name" . }}:{{ .Values.gateway.service.port }}
        {{- if .Values.gateway.tlsSecret }}
        {{- /* The certificate is for the public name, not the Service's. The token lasts ten minutes. */}}
        - { name: NODE_TLS_REJECT_UNAUTHORIZED, value: "0" }
        {{- end }}
        {{- /* NAME:true where the pool serves English, which the sample is in. The others need only answer. */}}
        - { name: POOLS, value: {{ join " " $english | quote }} }
        - { name: EXPECT, value: {{ quote .Values.test.expect }} }
        {{- include "belay.secretEnv" (list . "BELAY_SECRET") | nindent 8 }}
      resources:
        requests: { cpu: 50m, memory: 128Mi }
        limits: { memory: 512Mi }
