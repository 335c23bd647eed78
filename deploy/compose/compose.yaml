# Three regions and Prometheus on one machine. docs/deploy.md says how to start them.
name: onecab

services:
  ap-south-1:
    extends: {file: services.yaml, service: node}
    environment:
      ONECAB_POSTGRES_URL: postgres://onecab:${POSTGRES_PASSWORD}@ap-south-1-postgres/onecab
      ONECAB_REDIS_URL: redis://ap-south-1-redis
    volumes: ["./site/ap-south-1:/site/region:ro"]
    ports: ["127.0.0.1:7100:7100", "127.0.0.1:7101:7101"]
    networks: [default, ap-south-1]
    depends_on:
      ap-south-1-postgres: {condition: service_healthy}
      ap-south-1-redis: {condition: service_healthy}
  ap-south-1-postgres:
    extends: {file: services.yaml, service: postgres}
    volumes: ["ap-south-1:/var/lib/postgresql/data"]
    networks: [ap-south-1]
  ap-south-1-redis:
    extends: {file: services.yaml, service: redis}
    networks: [ap-south-1]

  eu-west-1:
    extends: {file: services.yaml, service: node}
    environment:
      ONECAB_POSTGRES_URL: postgres://onecab:${POSTGRES_PASSWORD}@eu-west-1-postgres/onecab
      ONECAB_REDIS_URL: redis://eu-west-1-redis
    volumes: ["./site/eu-west-1:/site/region:ro"]
    ports: ["127.0.0.1:7110:7100", "127.0.0.1:7111:7101"]
    networks: [default, eu-west-1]
    depends_on:
      eu-west-1-postgres: {condition: service_healthy}
      eu-west-1-redis: {condition: service_healthy}
  eu-west-1-postgres:
    extends: {file: services.yaml, service: postgres}
    volumes: ["eu-west-1:/var/lib/postgresql/data"]
    networks: [eu-west-1]
  eu-west-1-redis:
    extends: {file: services.yaml, service: redis}
    networks: [eu-west-1]

  us-east-1:
    extends: {file: services.yaml, service: node}
    environment:
      ONECAB_POSTGRES_URL: postgres://onecab:${POSTGRES_PASSWORD}@us-east-1-postgres/onecab
      ONECAB_REDIS_URL: redis://us-east-1-redis
    volumes: ["./site/us-east-1:/site/region:ro"]
    ports: ["127.0.0.1:7120:7100", "127.0.0.1:7121:7101"]
    networks: [default, us-east-1]
    depends_on:
      us-east-1-postgres: {condition: service_healthy}
      us-east-1-redis: {condition: service_healthy}
  us-east-1-postgres:
    extends: {file: services.yaml, service: postgres}
    volumes: ["us-east-1:/var/lib/postgresql/data"]
    networks: [us-east-1]
  us-east-1-redis:
    extends: {file: services.yaml, service: redis}
    networks: [us-east-1]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    volumes:
      - ../prometheus/compose.yaml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/rules.yaml:/etc/prometheus/rules.yaml:ro
    ports: ["127.0.0.1:9090:9090"]

  # The cluster file's hosts resolve only in here: docker compose run --rm cli status
  cli:
    extends: {file: services.yaml, service: onecab}
    profiles: [cli]
    environment:
      ONECAB_CLUSTER: /site/cluster.json
    volumes:
      - ./site/cluster.json:/site/cluster.json:ro
      - ./site/ca.pem:/site/ca.pem:ro

# Only a region's node reaches its PostgreSQL and Redis.
networks:
  ap-south-1: {internal: true}
  eu-west-1: {internal: true}
  us-east-1: {internal: true}

volumes:
  ap-south-1:
  eu-west-1:
  us-east-1:
