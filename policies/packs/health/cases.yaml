apiVersion: v1
kind: Namespace
metadata:
  name: health
  labels:
    packs.aedile.dev/health: "true"
---
apiVersion: cli.aedile.dev/v1alpha1
kind: PolicyTest
metadata:
  name: health
spec:
  namespace: health
  cases:
    - name: a question with no identifier stays inside too
      text: The man in bed 4 has a fever after surgery.
      expect: {class: confidential, outcome: placed, substrate: local}
    - name: and waits for the inside model
      down: [local]
      expect: {outcome: queued}
    - name: an NHS number is restricted
      text: NHS number 943 476 5919
      expect: {class: restricted, substrate: local}
    - name: a record number holds the run while the model is down
      text: "Discharge summary, MRN: 00412877"
      down: [local]
      expect: {class: restricted, outcome: held}
    - name: a patient's file is restricted even in a public folder
      path: /docs/ward-3/patients/notes.txt
      expect: {class: restricted}
    - name: patient material cannot be written to a less guarded folder
      tool: file_write
      path: /outbox/summary.txt
      text: NHS number 943 476 5919
      expect: {outcome: refused}
