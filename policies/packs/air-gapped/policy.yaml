# Every step stays on your own models. Replace `local` with their names.
# A starting point: it claims compliance with no law or standard.
apiVersion: aedile.dev/v1alpha1
kind: Policy
metadata:
  name: air-gapped
spec:
  namespaceSelector:
    matchLabels:
      packs.aedile.dev/air-gapped: "true"
  # Each class is stated, so that no other policy can open one.
  placement:
    - {class: public, allow: [local], onUnavailable: queue}
    - {class: internal, allow: [local], onUnavailable: queue}
    - {class: confidential, allow: [local], onUnavailable: queue}
    - {class: restricted, allow: [local], onUnavailable: queue}
