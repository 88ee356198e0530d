# docs/kubernetes.md explains these values.

# Required. Build the image from the Dockerfile, and push it where your cluster can pull it.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# The number of workers. With KEDA, it is the number to fall back to while Prometheus has no answer.
replicas: 2

# Any variable of docs/settings.md that is not a secret. A map becomes JSON.
settings:
  NATS_URL: "" # required
  RETAIND_LLM_MODEL: "" # required
  # The turns of a chat share their model calls.
  RETAIND_BATCH_WAIT: 5m
  # The calls that each worker makes at once, which is also KEDA's target.
  RETAIND_WORKERS: 16

# Each secret setting comes from a Secret of yours, as a file. The key is the setting's name, unless you give one.
secrets:
  DATABASE_URL: { name: retaind }
  RETAIND_API_TOKEN: { name: retaind }
  # RETAIND_LLM_API_KEY: { name: retaind }
  # NATS_CREDS: { name: nats-user, key: user.creds }

# More of the container's env, for entries with valueFrom.
extraEnv: []

# How long model calls may go on once a worker is told to stop. The grace period follows it.
drainSeconds: 25

# The most workers that draining a node may take away at once.
maxUnavailable: 1

resources:
  requests: { cpu: 100m, memory: 256Mi }

# Who the worker runs as. Where the cluster assigns the ids, as OpenShift does, set this to null.
userID: 65532

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}

# These objects need the Prometheus Operator.
prometheus:
  # A PodMonitor, which scrapes with the API's token.
  scrape: false
  # A PrometheusRule with the rules of alerts.yaml. They cover every fleet, so turn them on in one release only.
  alerts: false
  # The labels by which your Prometheus selects those two.
  labels: {}

# This needs KEDA, and prometheus.scrape.
keda:
  enabled: false
  prometheusURL: ""
  minReplicas: 2
  # Each worker opens 10 connections to Postgres, which allows 100 by default.
  maxReplicas: 6
