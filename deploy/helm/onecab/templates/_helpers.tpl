{{- define "onecab.selector" -}}
app.kubernetes.io/name: onecab
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "onecab.labels" -}}
{{ include "onecab.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
onecab/region: {{ .Values.region | quote }}
{{- end }}

{{/* The node's settings, before .Values.settings. Paths are relative to /etc/onecab. */}}
{{- define "onecab.settings" -}}
region: {{ .Values.region | quote }}
topology: topology.yaml
listen: {grpc: ":7100", http: ":7101", metrics: ":7102", peer: ":7103"}
tls:
  cert_file: credentials/tls.crt
  key_file: credentials/tls.key
  peer_ca_file: credentials/ca.pem
auth:
  public_keys: [credentials/signing.pub]
  peer_token_file: credentials/peer.token
drain_delay: {{ .Values.drainDelaySeconds }}s
{{- end }}
