{{- if not .Values.priorityClassName }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: aedile
  labels: {{- include "aedile.labels" . | nindent 4 }}
description: Keeps aedile's pods from being evicted for ordinary ones.
value: 100000
preemptionPolicy: Never
{{- end }}
{{- range $component := list "ledger" "operator" }}
---
# A single replica can still be drained: its runs wait for it. Pools are DaemonSets, which a drain leaves.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: aedile-{{ $component }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "aedile.labels" $ | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "aedile.selector" $component | nindent 6 }}
{{- end }}
