apiVersion: v1
kind: Namespace
metadata:
  name: air-gapped
  labels:
    packs.aedile.dev/air-gapped: "true"
---
apiVersion: cli.aedile.dev/v1alpha1
kind: PolicyTest
metadata:
  name: air-gapped
spec:
  namespace: air-gapped
  cases:
    - name: public text stays inside, although a better model is up
      text: Translate "good morning" into French.
      expect: {class: public, outcome: placed, substrate: local}
    - name: so does internal text
      class: internal
      expect: {outcome: placed, substrate: local}
    - name: with the model down, a public step waits for it
      down: [local]
      expect: {outcome: queued}
    - name: and so does a restricted one
      class: restricted
      down: [local]
      expect: {outcome: queued}
