# `make up` generates the secrets into .env and starts this. No secret has a default.
name: upperhand

services:
  upperhand:
    build: .
    ports: ["${UPPERHAND_LISTEN:-127.0.0.1:8000}:8000"]
    environment:
      REDIS_URL: redis://:${REDIS_PASSWORD:?run make up}@redis:6379
      UPPERHAND_ADMIN_KEY: ${UPPERHAND_ADMIN_KEY:?run make up}
      UPPERHAND_CLIENT_KEY: ${UPPERHAND_CLIENT_KEY:?run make up}
      UPPERHAND_BROWSER_KEY: ${UPPERHAND_BROWSER_KEY:-}
      UPPERHAND_CORS_ORIGINS: ${UPPERHAND_CORS_ORIGINS:-}
      UPPERHAND_WEBHOOK_URL: ${UPPERHAND_WEBHOOK_URL:-}
      UPPERHAND_WEBHOOK_SECRET: ${UPPERHAND_WEBHOOK_SECRET:-}
    depends_on:
      redis: { condition: service_healthy }
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    stop_grace_period: 25s
    restart: unless-stopped

  redis:
    image: redis:8-alpine
    # "always" puts each write on disk before it is acknowledged.
    command: >-
      redis-server --requirepass ${REDIS_PASSWORD:?run make up} --maxmemory-policy noeviction
      --appendonly yes --appendfsync always --auto-aof-rewrite-min-size 256mb --save ""
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run make up}
    volumes: [redis:/data]
    healthcheck:
      test: redis-cli ping | grep -q PONG
      interval: 2s
      retries: 60
    restart: unless-stopped

  # docker compose run --rm load
  # With depends_on, running it could recreate the service from this file alone, on an empty Redis.
  load:
    build: .
    profiles: [load]
    command: >-
      upperhand load --url http://upperhand:8000 --arms bernoulli:0.3,0.5,0.9 --visitors 20000
    environment:
      UPPERHAND_ADMIN_KEY: ${UPPERHAND_ADMIN_KEY:?run make up}
      UPPERHAND_CLIENT_KEY: ${UPPERHAND_CLIENT_KEY:?run make up}
    healthcheck: { disable: true }

volumes:
  redis:
