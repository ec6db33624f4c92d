{{- range $component := list "gateway" "ledger" }}
{{- $tls := (index $.Values $component).tls }}
{{- if $tls.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: aedile-{{ $component }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "aedile.labels" $ | nindent 4 }}
spec:
  secretName: {{ include "aedile.tlsSecret" (list $ $component) | quote }}
  issuerRef: {{- toYaml $tls.issuerRef | nindent 4 }}
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  dnsNames: {{- prepend $tls.dnsNames (printf "aedile-%s.%s.svc" $component $.Release.Namespace) | toYaml | nindent 4 }}
{{- else if $tls.dnsNames }}
{{- fail (printf "%s.tls.dnsNames needs %s.tls.issuerRef" $component $component) }}
{{- end }}
{{- end }}
