apiVersion: aedile.dev/v1alpha1
kind: Policy
metadata: {name: handbook}
spec:
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: default}
  folders:
    - {name: pages, class: internal, volume: {persistentVolumeClaim: {claimName: pages}}}
  placement:
    - {class: restricted, allow: [local]}
  tools:
    allow: [file_read, file_list, file_grep]
    deny:
      - {tool: "*", argument: /pages/personnel}
---
apiVersion: aedile.dev/v1alpha1
kind: Agent
metadata: {name: handbook}
spec:
  description: Answers questions about the staff handbook.
  mission: Search /pages, answer from what you find, and name the file. If it is not there, say so.
  tools: [file_read, file_list, file_grep]
  folders: [{name: pages}]
  exposed: true
