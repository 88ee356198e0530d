{{- if .Values.prometheus.scrape -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "retaind.metadata" . | nindent 2 }}
    {{- with .Values.prometheus.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "retaind.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      path: /metrics
      authorization:
        {{- with .Values.secrets.RETAIND_API_TOKEN }}
        credentials: { name: {{ quote .name }}, key: {{ default "RETAIND_API_TOKEN" .key | quote }} }
        {{- end }}
      relabelings:
        - { action: replace, targetLabel: job, replacement: {{ include "retaind.job" . }} }
{{- end }}
