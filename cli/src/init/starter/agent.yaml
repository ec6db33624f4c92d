# yaml-language-server: $schema=schema/aedile.json
# An Agent can narrow the Policy, never widen it.
apiVersion: aedile.dev/v1alpha1
kind: Agent
metadata:
  name: assistant
  namespace: default
spec:
  mission: You answer questions from the files in /documents. Read a file before you answer.
  model: {temperature: 0}
  tools: [file_read, file_list, file_grep, file_write]
  folders:
    - name: documents
    - name: drafts
      write: true # a person approves each write, unless you add `consents: [write]`
