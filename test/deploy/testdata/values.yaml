# Something other than the default for each optional value.
image: {pullSecrets: [{name: pull}]}
replicas: 5
credentialsSecret: keys
postgres: {secret: database, key: uri}
redis: {secret: cache, key: uri}
boundaries: {volume: {persistentVolumeClaim: {claimName: boundaries}}}
drainDelaySeconds: 30
settings:
  log_retention: 48h
  auth: {public_keys: [credentials/signing.pub, credentials/next.pub]}
env: [{name: GOMEMLIMIT, value: 800MiB}]
service: {type: LoadBalancer, annotations: {scheme: internal}}
resources: {limits: {cpu: 4}}
podAnnotations: {team: rides}
nodeSelector: {pool: rides}
tolerations: [{key: pool, operator: Exists}]
