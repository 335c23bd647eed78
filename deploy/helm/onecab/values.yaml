# Required: the region's name in the topology.
region: ""
# Required: the topology's text. --set-file topology=DIR/topology.yaml
topology: ""

image:
  # Required: the image that you built from deploy/Dockerfile, with its tag or digest.
  name: ""
  pullSecrets: []

replicas: 3

# A Secret with tls.crt, tls.key, peer.token, ca.pem and signing.pub. Its keys are the
# files of credentials/, and the nodes take up a change without a restart.
credentialsSecret: onecab-credentials
# Where the URLs of PostgreSQL and Redis are.
postgres: {secret: onecab-stores, key: postgres-url}
redis: {secret: onecab-stores, key: redis-url}

# The files of boundaries/, which the topology names.
boundaries:
  configMap: onecab-boundaries
  # Any volume source in its place, for more than the 1 MiB that a ConfigMap holds.
  volume: {}

# How long a stopping node serves on, while load balancers learn that it is leaving.
drainDelaySeconds: 10

# More of node.yaml, as docs/reference/settings.md lists it. For example:
#   payments: {stripe_key_file: credentials/stripe.key}
settings: {}
# More of the container's env, such as OTEL_EXPORTER_OTLP_ENDPOINT.
env: []

# For callers and other regions. A load balancer must pass TLS through.
service:
  type: ClusterIP
  annotations: {}

# The memory limit decides how many streams and parked calls a node takes: see docs/limits.md.
resources:
  requests: {cpu: "1", memory: 512Mi}
  limits: {memory: 4Gi}

podAnnotations: {}
nodeSelector: {}
tolerations: []
