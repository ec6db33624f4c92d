apiVersion: v1
kind: ServiceAccount
metadata:
  name: aedile-operator
  namespace: {{ .Release.Namespace }}
  labels: {{- include "aedile.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: aedile-operator
  labels: {{- include "aedile.labels" . | nindent 4 }}
rules:
  - apiGroups: [aedile.dev]
    resources: [substrates, policies, agents, workflows, runs]
    verbs: [list, watch]
  - apiGroups: [aedile.dev]
    resources: [runs]
    verbs: [get, delete]
  - apiGroups: [aedile.dev]
    resources: [substrates/status, policies/status, agents/status, workflows/status, runs/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  # Skills and packages. It asks only for those labelled aedile.dev/contents, which RBAC cannot express.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: aedile-operator
  labels: {{- include "aedile.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: aedile-operator}
subjects:
  - {kind: ServiceAccount, name: aedile-operator, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: aedile-operator
  namespace: {{ .Release.Namespace }}
  labels: {{- include "aedile.labels" . | nindent 4 }}
rules:
  # The runtime pools.
  - apiGroups: [apps]
    resources: [daemonsets, deployments]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [aedile-operator]
    verbs: [get]
  # To say which reference is missing, and why a pool is not ready.
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims, secrets, configmaps]
    verbs: [list, watch]
  # To say how far a download of weights is.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # What it makes on first start. RBAC cannot limit `create` by name.
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [aedile-keys]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [aedile-trust]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [aedile-policy-history]
    verbs: [get, update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [aedile-operator]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: aedile-operator
  namespace: {{ .Release.Namespace }}
  labels: {{- include "aedile.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: aedile-operator}
subjects:
  - {kind: ServiceAccount, name: aedile-operator, namespace: {{ .Release.Namespace | quote }}}
