apiVersion: aedile.dev/v1alpha1
kind: Policy
metadata: {name: ticket-triage}
spec:
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: default}
  classification:
    default: internal
    rules:
      - {class: confidential, detectors: [iban, payment-card, email, phone]}
  placement:
    - {class: internal, allow: [provider, local], prefer: [quality]}
    - {class: restricted, allow: [local], onUnavailable: queue}
---
apiVersion: aedile.dev/v1alpha1
kind: Agent
metadata: {name: triage}
spec:
  mission: Say which team should take this support ticket, and whether it stops the customer from working.
  model: {temperature: 0}
  output:
    schema:
      type: object
      required: [team, urgent]
      properties:
        team: {enum: [billing, product, accounts]}
        urgent: {type: boolean}
