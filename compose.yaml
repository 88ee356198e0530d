# export RETAIND_API_TOKEN=$(openssl rand -hex 32)
# docker compose up --scale worker=3
name: retaind

services:
  # Workers publish no port, so that there can be any number of them.
  worker: &worker
    build: .
    restart: unless-stopped
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    # Longer than a worker takes to drain.
    stop_grace_period: 40s
    depends_on:
      nats: { condition: service_healthy }
      postgres: { condition: service_healthy }
    environment:
      NATS_URL: nats://nats:4222
      DATABASE_URL: postgres://retaind@postgres:5432/retaind?sslmode=disable
      PGPASSWORD: ${POSTGRES_PASSWORD:-retaind}
      RETAIND_HTTP_ADDR: 0.0.0.0:8377
      RETAIND_API_TOKEN: ${RETAIND_API_TOKEN:?set it to a secret, such as the output of openssl rand -hex 32}
      RETAIND_LLM_MODEL: ${RETAIND_LLM_MODEL:-builtin}
      # The turns of a chat share their model calls. The builtin model never waits.
      RETAIND_BATCH_WAIT: ${RETAIND_BATCH_WAIT:-5m}
      # A name without a value is passed on only if you have set it. Add any other of docs/settings.md.
      RETAIND_LLM_BASE_URL:
      RETAIND_LLM_API_KEY:
      RETAIND_LLM_EXTRA_BODY:
      RETAIND_LLM_CONSOLIDATE_MODEL:
      RETAIND_LLM_FALLBACK_MODEL:
      RETAIND_LLM_FALLBACK_BASE_URL:
      RETAIND_LLM_FALLBACK_API_KEY:
      RETAIND_LLM_FALLBACK_EXTRA_BODY:
      RETAIND_LLM_TIMEOUT:
      RETAIND_LLM_CONTEXT_TOKENS:
      RETAIND_LLM_MAX_OUTPUT_TOKENS:
      RETAIND_LLM_MAX_IN_FLIGHT:
      RETAIND_LLM_INPUT_PRICE:
      RETAIND_LLM_OUTPUT_PRICE:
      RETAIND_LLM_PRICES:
      RETAIND_EMBED_MODEL:
      RETAIND_EMBED_BASE_URL:
      RETAIND_EMBED_API_KEY:
      RETAIND_DAILY_TOKENS:
      RETAIND_BANK_DAILY_TOKENS:
      RETAIND_WEBHOOK_URL:
      RETAIND_WEBHOOK_SECRET:

  # One more worker, at the address where commands and clients look for the API.
  api:
    <<: *worker
    ports: ["127.0.0.1:8377:8377"]

  nats:
    image: nats:2.15-alpine
    restart: unless-stopped
    command: [--config, /etc/nats/retaind.conf]
    configs:
      - { source: nats, target: /etc/nats/retaind.conf }
    volumes: ["nats:/data"]
    ports: ["127.0.0.1:4222:4222"]
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:8222/healthz"]
      interval: 2s
      retries: 60

  postgres:
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    command: [postgres, -c, max_connections=500]
    shm_size: 256m
    environment:
      POSTGRES_USER: retaind
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-retaind}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      # Over TCP, because the image's first start runs a temporary server on the socket.
      test: [CMD, pg_isready, -q, -h, 127.0.0.1, -U, retaind]
      interval: 2s
      retries: 60

configs:
  nats:
    content: |
      http: 127.0.0.1:8222
      jetstream {
        store_dir: /data
        # With one server, an event is safe only once it is on disk.
        sync_interval: always
      }

volumes:
  nats:
  postgres:
