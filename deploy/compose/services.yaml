# What the services of compose.yaml have in common.
services:
  onecab:
    image: onecab
    pull_policy: never
    # The keys in site/ are for their owner alone.
    user: ${SITE_OWNER:?run ./init first}
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  node:
    extends: onecab
    command: [serve, --config, /site/region/node.yaml]
    restart: unless-stopped
    stop_grace_period: 20s
    # File by file, which leaves out ca.key and signing.key.
    volumes:
      - ./site/topology.yaml:/site/topology.yaml:ro
      - ./site/boundaries:/site/boundaries:ro
      - ./site/ca.pem:/site/ca.pem:ro
      - ./site/signing.pub:/site/signing.pub:ro

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: onecab
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run ./init first}
    healthcheck:
      # Over TCP: while it creates the database, the image serves on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, onecab]
      interval: 2s
      retries: 30

  redis:
    image: redis:7
    restart: unless-stopped
    # It holds only what may be lost.
    command: [redis-server, --maxmemory-policy, noeviction, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30
