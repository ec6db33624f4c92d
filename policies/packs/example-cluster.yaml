# The cluster that the packs' cases run against. Put your own manifests in its place.
apiVersion: aedile.dev/v1alpha1
kind: Substrate
metadata: {name: local}
spec:
  jurisdiction: on-prem
  maxClass: restricted
  quality: 40
  openai: {baseUrl: "http://llm.internal.example/v1", model: local}
---
apiVersion: aedile.dev/v1alpha1
kind: Substrate
metadata: {name: eu}
spec:
  jurisdiction: eu
  maxClass: internal
  quality: 70
  openai: {baseUrl: "https://llm.eu.example.com/v1", model: large}
---
apiVersion: aedile.dev/v1alpha1
kind: Substrate
metadata: {name: frontier}
spec:
  jurisdiction: us
  maxClass: public
  quality: 95
  anthropic: {baseUrl: "https://llm.us.example.com", model: frontier-large}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: docs}
---
# A lenient policy, so that the cases show what each pack adds.
apiVersion: aedile.dev/v1alpha1
kind: Policy
metadata: {name: base}
spec:
  namespaceSelector: {}
  folders:
    - {name: docs, class: public, volume: {configMap: {name: docs}}}
    - {name: outbox, class: internal, writable: true, volume: {hostPath: {path: .}}}
  classification: {default: public}
  placement:
    - {class: public, allow: [frontier, eu, local], prefer: [quality]}
    - {class: internal, allow: [eu, local], prefer: [quality]}
    - {class: restricted, allow: [local]}
  tools:
    allow: ["file_*"]
