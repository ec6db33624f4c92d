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

{{- define "aedile.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* Libraries stay at `warn`: their debug lines can hold what they send. */}}
{{- define "aedile.logFilter" -}}
warn,aedile={{ .Values.logLevel }}
{{- end }}

{{- define "aedile.ledgerClaim" -}}
{{ .Values.ledger.storage.existingClaim | default "data-aedile-ledger-0" }}
{{- end }}

{{/* What the operator's and the ledger's pods share. Takes the root and the component's name. */}}
{{- define "aedile.pod" -}}
{{- $root := index . 0 }}
{{- $component := index . 1 }}
{{- $values := index $root.Values $component -}}
serviceAccountName: aedile-{{ $component }}
enableServiceLinks: false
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

{{/* What their containers share. Takes the same. */}}
{{- define "aedile.container" -}}
{{- $root := index . 0 }}
{{- $values := index $root.Values (index . 1) -}}
image: {{ include "aedile.image" $root | quote }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
resources: {{- toYaml $values.resources | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
terminationMessagePolicy: FallbackToLogsOnError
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
{{- end -}}
namespace: {{ .Release.Namespace | quote }}
ledgerClaim: {{ include "aedile.ledgerClaim" . | quote }}
ledgerSecret: {{ .Values.ledger.postgres.secretName | quote }}
requiredPolicies: {{ toJson .Values.requiredPolicies }}
trustedPolicyKeys: {{ toJson .Values.trustedPolicyKeys }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
nodeAgent: {{ merge (dict "image" (include "aedile.image" .) "env" $env) .Values.nodeAgent | toJson }}
llamaServer: {{ toJson .Values.llamaServer }}
{{- end }}
