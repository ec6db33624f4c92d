{{/* Objects have fixed names: the CRDs are cluster-wide, so a cluster has one release. */}}

{{- define "aedile.labels" -}}
app.kubernetes.io/name: aedile
app.kubernetes.io/instance: {{ .Release.Name }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes a component's name. */}}
{{- define "aedile.selector" -}}
app.kubernetes.io/name: aedile
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Takes the root and an image's name. A first part with a dot or a port is a registry. */}}
{{- define "aedile.mirrored" -}}
{{- $registry := (index . 0).Values.imageRegistry }}
{{- $image := index . 1 }}
{{- if $registry }}{{ $registry }}/{{ regexReplaceAll "^[^/]*[.:][^/]*/" $image "" }}{{ else }}{{ $image }}{{ end }}
{{- end }}

{{- define "aedile.image" -}}
{{ include "aedile.mirrored" (list . (printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion))) }}
{{- end }}

{{- define "aedile.priorityClass" -}}
{{ .Values.priorityClassName | default "aedile" }}
{{- end }}

{{/* Takes the root and `gateway` or `ledger`. Empty if that has no certificate of the installation's. */}}
{{- define "aedile.tlsSecret" -}}
{{- $tls := (index (index . 0).Values (index . 1)).tls }}
{{- if $tls.secretName }}{{ $tls.secretName }}{{ else if $tls.issuerRef }}aedile-{{ index . 1 }}-tls{{ end }}
{{- end }}

{{/* Libraries stay at `warn`: their debug lines can hold what they send. */}}
{{- define "aedile.logFilter" -}}
warn,aedile={{ .Values.logLevel }}
{{- end }}

{{- define "aedile.ledgerClaim" -}}
{{ .Values.ledger.storage.existingClaim | default "data-aedile-ledger-0" }}
{{- end }}

{{/* What the operator's and the ledger's pods share. Takes the root, the component's name and its values. */}}
{{- define "aedile.pod" -}}
{{- $root := index . 0 }}
{{- $component := index . 1 }}
{{- $values := index . 2 -}}
serviceAccountName: aedile-{{ $component }}
enableServiceLinks: false
priorityClassName: {{ include "aedile.priorityClass" $root | quote }}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "aedile.selector" $component | nindent 8 }}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with $root.Values.imagePullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- with $values.nodeSelector }}
nodeSelector: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with $values.tolerations }}
tolerations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* What their containers share. Takes the root and the component's values. */}}
{{- define "aedile.container" -}}
{{- $root := index . 0 }}
{{- $values := index . 1 -}}
image: {{ include "aedile.image" $root | quote }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
resources: {{- toYaml $values.resources | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{- define "aedile.probes" -}}
startupProbe:
  httpGet: {path: /healthz, port: metrics}
  periodSeconds: 1
  failureThreshold: 600
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
  periodSeconds: 2
  timeoutSeconds: 5
{{- end }}

{{/* The operator's configuration file. */}}
{{- define "aedile.operatorConfig" -}}
{{- $env := dict "AEDILE_LOG" (include "aedile.logFilter" .) }}
{{- range $name, $value := dict "HF_ENDPOINT" .Values.huggingFaceEndpoint "HTTPS_PROXY" .Values.proxy.httpsProxy "NO_PROXY" .Values.proxy.noProxy }}
{{- if $value }}{{ $_ := set $env $name $value }}{{ end }}
{{- end }}
{{- if .Values.gateway.mcp }}{{ $_ := set $env "AEDILE_MCP" "true" }}{{ end }}
{{- with .Values.tracing.endpoint }}
{{- $_ := set $env "OTEL_EXPORTER_OTLP_ENDPOINT" . }}
{{- $_ := set $env "OTEL_TRACES_SAMPLER" "traceidratio" }}
{{- $_ := set $env "OTEL_TRACES_SAMPLER_ARG" (toString $.Values.tracing.sampleRatio) }}
{{- end }}
{{- $nodeAgent := dict "image" (include "aedile.image" .) "env" $env "caConfigMap" .Values.caConfigMap }}
{{- $_ := set $nodeAgent "priorityClassName" (include "aedile.priorityClass" .) }}
{{- $_ := set $nodeAgent "gatewaySecret" (include "aedile.tlsSecret" (list . "gateway")) -}}
namespace: {{ .Release.Namespace | quote }}
ledgerClaim: {{ include "aedile.ledgerClaim" . | quote }}
ledgerSecret: {{ .Values.ledger.postgres.secretName | quote }}
ledgerTlsSecret: {{ include "aedile.tlsSecret" (list . "ledger") | quote }}
requiredPolicies: {{ toJson .Values.requiredPolicies }}
trustedPolicyKeys: {{ toJson .Values.trustedPolicyKeys }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
nodeAgent: {{ merge $nodeAgent .Values.nodeAgent | toJson }}
images:
  llamaServer: {{ include "aedile.mirrored" (list . .Values.llamaServer.image) | quote }}
  llamaServerGpu: {{ include "aedile.mirrored" (list . .Values.llamaServer.gpuImage) | quote }}
  vllm: {{ include "aedile.mirrored" (list . .Values.vllm.image) | quote }}
gpu: {{ toJson .Values.gpu }}
{{- end }}
