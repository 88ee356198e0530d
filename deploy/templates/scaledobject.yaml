{{- if .Values.keda.enabled }}
{{- if not .Values.prometheus.scrape }}
  {{- fail "keda.enabled needs prometheus.scrape, since it scales on a metric of the workers" }}
{{- else if gt (int .Values.keda.minReplicas) (int .Values.keda.maxReplicas) }}
  {{- fail "keda.minReplicas must not be above keda.maxReplicas" }}
{{- end -}}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "retaind.metadata" . | nindent 2 }}
spec:
  scaleTargetRef: { name: {{ include "retaind.name" . }} }
  # Never 0, since it is the workers that store events and report the metric.
  minReplicaCount: {{ int .Values.keda.minReplicas }}
  maxReplicaCount: {{ int .Values.keda.maxReplicas }}
  fallback: { failureThreshold: 3, replicas: {{ max .Values.replicas .Values.keda.minReplicas }} }
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown:
          policies: [{ type: Pods, value: 1, periodSeconds: 60 }]
  triggers:
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: {{ required "set keda.prometheusURL" .Values.keda.prometheusURL | quote }}
        query: max(retaind_runnable_operations{job="{{ include "retaind.job" . }}"})
        threshold: {{ toString .Values.settings.RETAIND_WORKERS | quote }}
        # Otherwise a missing metric would count as no work.
        ignoreNullValues: "false"
{{- end }}
