apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "onecab.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "onecab.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "onecab.labels" . | nindent 8 }}
      annotations:
        # A node reads its settings and the topology once, so a change must replace it.
        checksum/config: {{ include (print .Template.BasePath "/configmap.yaml") . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      automountServiceAccountToken: false
      # A Service named onecab would set ONECAB_* variables, which are settings.
      enableServiceLinks: false
      # After the delay, HTTP and then gRPC calls get 5 s each to finish.
      terminationGracePeriodSeconds: {{ add .Values.drainDelaySeconds 20 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      topologySpreadConstraints:
        {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "onecab.selector" $ | nindent 14 }}
        {{- end }}
      containers:
        - name: onecab
          image: {{ .Values.image.name | quote }}
          args: [serve, --config, /etc/onecab/node.yaml]
          env:
            - name: ONECAB_POSTGRES_URL
              valueFrom:
                secretKeyRef: {name: {{ .Values.postgres.secret | quote }}, key: {{ .Values.postgres.key | quote }}}
            - name: ONECAB_REDIS_URL
              valueFrom:
                secretKeyRef: {name: {{ .Values.redis.secret | quote }}, key: {{ .Values.redis.key | quote }}}
            {{- if and (dig "limits" "memory" "" .Values.resources) (not (contains "\"GOMEMLIMIT\"" (toJson .Values.env))) }}
            # The node sizes its limits by GOMEMLIMIT. A million bytes for each MiB leaves 5% spare.
            - name: MEMORY_LIMIT_MIB
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: 1Mi}
            - name: GOMEMLIMIT
              value: $(MEMORY_LIMIT_MIB)000000
            {{- end }}
            {{- with .Values.env }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: grpc, containerPort: 7100}
            - {name: http, containerPort: 7101}
            - {name: metrics, containerPort: 7102}
            - {name: peer, containerPort: 7103}
          # A node answers no probe until it has migrated the database.
          startupProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/onecab, readOnly: true}
            - {name: boundaries, mountPath: /etc/onecab/boundaries, readOnly: true}
            - {name: credentials, mountPath: /etc/onecab/credentials, readOnly: true}
      volumes:
        - name: config
          configMap: {name: {{ .Release.Name }}}
        - name: boundaries
          {{- .Values.boundaries.volume | default (dict "configMap" (dict "name" .Values.boundaries.configMap)) | toYaml | nindent 10 }}
        - name: credentials
          secret: {secretName: {{ .Values.credentialsSecret | quote }}, defaultMode: 0440}
