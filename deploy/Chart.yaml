apiVersion: v2
name: retaind
description: Workers that give AI agents long-term memory, on your own NATS and Postgres
version: 0.1.0
# The pause before a worker stops needs 1.30.
kubeVersion: ">=1.30.0-0"
