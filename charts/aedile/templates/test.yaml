# `helm test`: an auditor's view of the release. These objects exist only while it runs, or after it fails.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: aedile-test
  namespace: {{ .Release.Namespace }}
  labels: {{- include "aedile.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-weight: "0"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: aedile-test
  labels: {{- include "aedile.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-weight: "0"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: aedile-auditor}
subjects:
  - {kind: ServiceAccount, name: aedile-test, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: v1
kind: Pod
metadata:
  name: aedile-test
  namespace: {{ .Release.Namespace }}
  labels: {{- include "aedile.selector" "test" | nindent 4 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-weight: "1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  {{- include "aedile.pod" (list . "test" .Values.operator) | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: test
      {{- include "aedile.container" (list . .Values.operator) | nindent 6 }}
      command: [bash, -ec]
      args:
        - |
          # 3 means that runs or substrates need attention, which is no fault of the release.
          aedile status --system-namespace {{ .Release.Namespace }} || (($? == 3))
          for _ in {1..60}; do
            (: >/dev/tcp/aedile-gateway/{{ .Values.gateway.service.port }}) && exit
            sleep 1
          done
          echo "the gateway does not answer; see: kubectl get pods -l aedile.dev/pool=shared"
          exit 1
