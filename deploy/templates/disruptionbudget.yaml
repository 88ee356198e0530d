apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "retaind.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ toJson .Values.maxUnavailable }}
  # A worker that can't start must not hold up the draining of its node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "retaind.selector" . | nindent 6 }}
