{{/* The worker's environment. It holds the paths of the secrets, and never their values. */}}
{{- define "retaind.env" -}}
{{- $withFileSuffix := list "DATABASE_URL" "NATS_PASSWORD" "NATS_TOKEN" "RETAIND_API_TOKEN" "RETAIND_EMBED_API_KEY" "RETAIND_LLM_API_KEY" "RETAIND_LLM_FALLBACK_API_KEY" "RETAIND_WEBHOOK_SECRET" }}
{{- $alreadyFiles := list "NATS_CA" "NATS_CERT" "NATS_CREDS" "NATS_KEY" "NATS_NKEY" "PGSSLCERT" "PGSSLKEY" "PGSSLROOTCERT" }}
{{- $secrets := concat $withFileSuffix $alreadyFiles }}
{{- range list "NATS_URL" "RETAIND_LLM_MODEL" }}
  {{- $_ := required (printf "set settings.%s" .) (get $.Values.settings .) }}
{{- end -}}
- { name: RETAIND_HTTP_ADDR, value: ":8377" }
- { name: RETAIND_DRAIN_TIMEOUT, value: {{ int .Values.drainSeconds }}s }
{{- range $name, $value := .Values.settings }}
  {{- if has (trimSuffix "_FILE" $name) $secrets }}
    {{- fail (printf "settings.%s is a secret: put it in a Secret, and name that in secrets.%s" $name (trimSuffix "_FILE" $name)) }}
  {{- else if eq $name "RETAIND_DRAIN_TIMEOUT" }}
    {{- fail "set drainSeconds in place of settings.RETAIND_DRAIN_TIMEOUT, so that the grace period follows it" }}
  {{- else if eq $name "RETAIND_HTTP_ADDR" }}
    {{- fail "remove settings.RETAIND_HTTP_ADDR: the probes and the Service expect port 8377" }}
  {{- else if not (kindIs "invalid" $value) }}
    {{- /* Without toJson, the number 20000000 would become 2e+07. */}}
- { name: {{ quote $name }}, value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }} }
  {{- end }}
{{- end }}
{{- range $name, $_ := .Values.secrets }}
  {{- if not (has $name $secrets) }}
    {{- fail (printf "secrets.%s can't be read from a file: use extraEnv, or one of %s" $name (join ", " $secrets)) }}
  {{- end }}
- { name: {{ $name }}{{ if has $name $withFileSuffix }}_FILE{{ end }}, value: /etc/retaind/{{ $name }} }
{{- end }}
{{- with .Values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end }}
