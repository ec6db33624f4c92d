# Public material goes to the best model. Everything else stays inside, or waits.
apiVersion: aedile.dev/v1alpha1
kind: Policy
metadata:
  name: legal
spec:
  namespaceSelector:
    matchLabels: {aedile.dev/org: legal}
  folders:
    - name: contracts
      class: restricted
      volume: {configMap: {name: contracts}}
  classification:
    default: public
  placement:
    - class: public
      allow: [inside, outside]
      prefer: [quality]
    - class: restricted
      allow: [inside]
      onUnavailable: hold
  tools:
    allow: [file_read]
