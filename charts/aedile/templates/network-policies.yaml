{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy -}}
# Closes every port that the policies below do not open, those that a model server's libraries open among them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: aedile
  namespace: {{ .Release.Namespace }}
  labels: {{- include "aedile.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: aedile}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8443}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: aedile}
    - ports: [{port: 9090}]
      from: {{ toJson $policy.metricsFrom }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: aedile-api
  namespace: {{ .Release.Namespace }}
  labels: {{- include "aedile.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "aedile.selector" "ledger" | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8443}]
      from: {{ toJson $policy.apiFrom }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: aedile-gateway
  namespace: {{ .Release.Namespace }}
  labels: {{- include "aedile.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: aedile, aedile.dev/pool: shared}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8080}]
      from: {{ toJson $policy.gatewayFrom }}
    - ports: [{port: 8080}]
      from:
        - podSelector:
            matchLabels: {{- include "aedile.selector" "test" | nindent 14 }}
{{- end }}
