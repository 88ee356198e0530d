{{- define "retaind.name" -}}
{{ contains "retaind" .Release.Name | ternary .Release.Name (printf "%s-retaind" .Release.Name) }}
{{- end }}

{{- define "retaind.selector" -}}
app.kubernetes.io/name: retaind
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{- define "retaind.metadata" -}}
name: {{ include "retaind.name" . }}
namespace: {{ quote .Release.Namespace }}
labels:
  {{- include "retaind.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The alerts tell fleets apart by job, and expect it to start with "retaind". */}}
{{- define "retaind.job" -}}
retaind/{{ .Release.Namespace }}/{{ .Release.Name }}
{{- end }}
