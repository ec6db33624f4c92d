# Bind these ClusterRoles to people with a RoleBinding in each team's namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: aedile-author
  labels: {{- include "aedile.labels" . | nindent 4 }}
rules:
  - apiGroups: [aedile.dev]
    resources: [agents, workflows, runs]
    verbs: [get, list, watch, create, update, patch, delete]
  # API keys.
  - apiGroups: [aedile.dev]
    resources: [runs/keys]
    verbs: [list, create, delete]
  - apiGroups: [aedile.dev]
    resources: [runs/log]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: aedile-runner
  labels: {{- include "aedile.labels" . | nindent 4 }}
rules:
  - apiGroups: [aedile.dev]
    resources: [agents, workflows]
    verbs: [get, list, watch]
  - apiGroups: [aedile.dev]
    resources: [runs]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [aedile.dev]
    resources: [runs/log]
    verbs: [get]
---
# Alone approves calls and plans. It also resumes, answers and cancels runs, and starts none.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: aedile-approver
  labels: {{- include "aedile.labels" . | nindent 4 }}
rules:
  - apiGroups: [aedile.dev]
    resources: [runs]
    verbs: [get, list, watch, update]
  - apiGroups: [aedile.dev]
    resources: [runs/approval]
    verbs: [update]
  - apiGroups: [aedile.dev]
    resources: [runs/log]
    verbs: [get]
---
# Erases a run's payloads, without the right to read them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: aedile-eraser
  labels: {{- include "aedile.labels" . | nindent 4 }}
rules:
  - apiGroups: [aedile.dev]
    resources: [runs]
    verbs: [get, list]
  - apiGroups: [aedile.dev]
    resources: [runs/log]
    verbs: [delete]
---
# Decisions, exports and proofs, but not what runs read and said, which is `runs/log`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: aedile-auditor
  labels: {{- include "aedile.labels" . | nindent 4 }}
rules:
  - apiGroups: [aedile.dev]
    resources: [substrates, policies, agents, workflows, runs]
    verbs: [get, list, watch]
---
# Lets the CLI reach the ledger, which then authenticates and authorises every call itself.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: aedile-client
  namespace: {{ .Release.Namespace }}
  labels: {{- include "aedile.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [aedile-trust]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/portforward]
    # Never empty, which would mean every pod.
    resourceNames:
      {{- range until (max 1 .Values.ledger.replicas | int) }}
      - aedile-ledger-{{ . }}
      {{- end }}
    verbs: [get, create]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: aedile-client
  namespace: {{ .Release.Namespace }}
  labels: {{- include "aedile.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: aedile-client}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
