{{- $service := .Values.gateway.service -}}
# The shared pool takes every call, and passes on those of a namespace that has its own pool.
apiVersion: v1
kind: Service
metadata:
  name: aedile-gateway
  namespace: {{ .Release.Namespace }}
  labels: {{- include "aedile.labels" . | nindent 4 }}
  {{- with $service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $service.type }}
  selector:
    {{- include "aedile.selector" "node-agent" | nindent 4 }}
    aedile.dev/pool: shared
  ports:
    - name: {{ include "aedile.tlsSecret" (list . "gateway") | empty | ternary "http" "https" }}
      port: {{ $service.port }}
      targetPort: gateway
