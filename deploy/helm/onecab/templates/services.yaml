# The region's host in the topology leads here. Metrics take no token, so they stay out.
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "onecab.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "onecab.selector" . | nindent 4 }}
  # A mesh must not take the ports' names for their protocols: the bytes are TLS.
  ports:
    - {name: grpc, port: 7100, targetPort: grpc, appProtocol: tls}
    - {name: http, port: 7101, targetPort: http, appProtocol: tls}
    - {name: peer, port: 7103, targetPort: peer, appProtocol: tls}
---
# One gRPC connection reaches one node. This name resolves to them all, so that a
# client can spread its calls.
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-headless
  labels: {{- include "onecab.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "onecab.selector" . | nindent 4 }}
  ports:
    - {name: grpc, port: 7100, targetPort: grpc, appProtocol: tls}
