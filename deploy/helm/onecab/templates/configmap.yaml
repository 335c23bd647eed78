apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "onecab.labels" . | nindent 4 }}
data:
  node.yaml: |
    {{- mergeOverwrite (include "onecab.settings" . | fromYaml) .Values.settings | toYaml | nindent 4 }}
  topology.yaml: {{ .Values.topology | toJson }}
