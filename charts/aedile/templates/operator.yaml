apiVersion: v1
kind: ConfigMap
metadata:
  name: aedile-operator
  namespace: {{ .Release.Namespace }}
  labels: {{- include "aedile.labels" . | nindent 4 }}
data:
  config.yaml: | {{- include "aedile.operatorConfig" . | nindent 4 }}
---
# It owns the runtime pools, so uninstalling the chart removes them.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: aedile-operator
  namespace: {{ .Release.Namespace }}
  labels: {{- include "aedile.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.operator.replicas }}
  selector:
    matchLabels: {{- include "aedile.selector" "operator" | nindent 6 }}
  template:
    metadata:
      labels: {{- include "aedile.selector" "operator" | nindent 8 }}
      annotations:
        aedile.dev/config: {{ include "aedile.operatorConfig" . | sha256sum | quote }}
    spec:
      {{- include "aedile.pod" (list . "operator" .Values.operator) | nindent 6 }}
      containers:
        - name: operator
          args: [operator, --config, /etc/aedile/config.yaml]
          ports:
            - {name: metrics, containerPort: 9090}
          env:
            - {name: AEDILE_LOG, value: {{ include "aedile.logFilter" . | quote }}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          volumeMounts:
            - {name: config, mountPath: /etc/aedile, readOnly: true}
          {{- include "aedile.container" (list . .Values.operator) | nindent 10 }}
          {{- include "aedile.probes" . | nindent 10 }}
      volumes:
        - name: config
          configMap: {name: aedile-operator}
