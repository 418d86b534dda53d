apiVersion: batch/v1
kind: Job
metadata:
  name: loadtest
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 86400
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        - name: prepare
          image: belay:0.3.0
          command:
            - sh
            - -ec
            - |
              belay token --tenant loadtest --scope stt:listen --ttl 1d > /inputs/token
              audio=samples/three-turns.wav turns=/script/three-turns.json
              if [ -e /speech/audio ]; then audio=/speech/audio turns=/speech/turns; fi
              ffmpeg -loglevel error -i $audio -ac 1 -ar 16000 /inputs/audio.wav
              cp $turns /inputs/turns.json
          env:
            - name: BELAY_SECRET
              valueFrom:
                secretKeyRef: { name: belay, key: BELAY_SECRET }
          resources:
            requests: { cpu: 50m, memory: 128Mi }
            limits: { memory: 256Mi }
          securityContext: &restricted
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: inputs, mountPath: /inputs }
            - { name: script, mountPath: /script, readOnly: true }
            - { name: speech, mountPath: /speech, readOnly: true }
      containers:
        - name: k6
          image: grafana/k6:1.2.3
          command:
            - sh
            - -ec
            - |
              export BELAY_TOKEN=`cat /inputs/token`
              exec k6 run --quiet --no-usage-report /script/finalize.js
          env:
            - { name: AUDIO, value: /inputs/audio.wav }
            - { name: TURNS, value: /inputs/turns.json }
          envFrom:
            - configMapRef: { name: loadtest-settings }
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 2Gi }
          securityContext: *restricted
          volumeMounts:
            - { name: inputs, mountPath: /inputs, readOnly: true }
            - { name: script, mountPath: /script, readOnly: true }
      volumes:
        - name: inputs
          emptyDir: {}
        - name: script
          configMap: { name: loadtest-script }
        - name: speech
          configMap: { name: loadtest-speech, optional: true }
