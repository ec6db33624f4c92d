{{- $monitoring := .Values.monitoring }}
{{- if $monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: aedile
  namespace: {{ .Release.Namespace }}
  labels: {{- include "aedile.labels" . | fromYaml | mustMerge (deepCopy $monitoring.labels) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: aedile}
  podMetricsEndpoints:
    - port: metrics
      relabelings:
        - {action: replace, targetLabel: job, replacement: aedile}
        - {action: replace, targetLabel: component, sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]}
        - {action: replace, targetLabel: pool, sourceLabels: [__meta_kubernetes_pod_label_aedile_dev_pool]}
{{- end }}
{{- if $monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: aedile
  namespace: {{ .Release.Namespace }}
  labels: {{- include "aedile.labels" . | fromYaml | mustMerge (deepCopy $monitoring.labels) | toYaml | nindent 4 }}
spec: {{- .Files.Get "files/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboards }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: aedile-dashboards
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "aedile.labels" . | nindent 4 }}
    grafana_dashboard: "1"
data:
  {{- range $path, $_ := .Files.Glob "dashboards/*.json" }}
  aedile-{{ base $path }}: {{ $.Files.Get $path | quote }}
  {{- end }}
{{- end }}
