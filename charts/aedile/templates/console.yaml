{{- with .Values.ledger.ingress }}
{{- if .host -}}
# The console and the native API, and not the routes of nodes and the operator.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: aedile-console
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "aedile.labels" $ | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote .host }}]
      {{- with .secretName }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          {{- range $path, $type := dict "/" "Exact" "/api/v1" "Prefix" }}
          - path: {{ $path }}
            pathType: {{ $type }}
            backend:
              service: {name: aedile-ledger, port: {name: api}}
          {{- end }}
{{- end }}
{{- end }}
