# Everything turned on, for .ci/packaging, which starts the servers that are named here.
image: retaind:test
drainSeconds: 50
settings:
  NATS_URL: nats://127.0.0.1:4222
  RETAIND_LLM_MODEL: sim
  RETAIND_LLM_BASE_URL: http://127.0.0.1:8378/v1
  RETAIND_LLM_EXTRA_BODY: { reasoning_effort: none }
  RETAIND_DAILY_TOKENS: 30000000
  RETAIND_MASK_SECRETS: true
secrets:
  RETAIND_LLM_API_KEY: { name: retaind }
  NATS_TOKEN: { name: nats, key: token }
extraEnv: [{ name: PGAPPNAME, value: retaind }]
podAnnotations: { example.com/team: memory }
nodeSelector: { kubernetes.io/os: linux }
prometheus: { scrape: true, alerts: true, labels: { release: monitoring } }
keda: { enabled: true, prometheusURL: "http://prometheus.example:9090" }
