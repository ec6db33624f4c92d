apiVersion: v1
kind: Namespace
metadata:
  name: legal
  labels: {aedile.dev/org: legal}
---
apiVersion: aedile.dev/v1alpha1
kind: Agent
metadata:
  name: reviewer
  namespace: legal
spec:
  mission: You answer questions about contracts.
  model: {temperature: 0}
  tools: [file_read]
  folders:
    - name: contracts
  budget: {steps: 6}
