{{- $pauseSeconds := 5 -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "retaind.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.keda.enabled }}
  replicas: {{ int .Values.replicas }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "retaind.selector" . | nindent 6 }}
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  template:
    metadata:
      labels:
        {{- include "retaind.selector" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      # After the pause and the drain, a worker needs a few seconds for its last outcomes and requests.
      terminationGracePeriodSeconds: {{ add $pauseSeconds .Values.drainSeconds 15 }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
        {{- with .Values.userID }}
        runAsUser: {{ int . }}
        runAsGroup: {{ int . }}
        fsGroup: {{ int . }}
        {{- end }}
      containers:
        - name: worker
          image: {{ required "set image to the one that you built from the Dockerfile" .Values.image | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args: [serve]
          env:
            {{- include "retaind.env" . | nindent 12 }}
          ports:
            - { name: http, containerPort: 8377 }
          # A new worker gets no requests, and replaces no old one, until it has reached NATS and Postgres.
          # It may take a day, since a restart would only begin a long migration again.
          startupProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 17280
          # Not /readyz, which would take every worker out of the Service while Postgres is down,
          # though they can still accept events.
          readinessProbe:
            httpGet: { path: /livez, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /livez, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          # An idle worker stops at once, so this gives the Service time to stop sending it requests.
          lifecycle:
            preStop:
              sleep: { seconds: {{ $pauseSeconds }} }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          {{- with .Values.resources }}
          resources: {{ toJson . }}
          {{- end }}
          volumeMounts:
            - { name: secrets, mountPath: /etc/retaind, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: secrets
          projected:
            defaultMode: 288 # 0440
            sources:
              {{- range $name, $from := .Values.secrets }}
              - secret:
                  name: {{ quote $from.name }}
                  items: [{ key: {{ default $name $from.key | quote }}, path: {{ $name }} }]
              {{- end }}
        - { name: tmp, emptyDir: {} }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "retaind.selector" . | nindent 14 }}
      {{- range $field, $value := pick .Values "affinity" "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
