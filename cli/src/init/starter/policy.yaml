# yaml-language-server: $schema=schema/aedile.json
# What is sensitive, where it may go, and which tools exist. What no Policy allows is denied.
apiVersion: aedile.dev/v1alpha1
kind: Policy
metadata:
  name: starter
spec:
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: default}
  folders: # without a cluster, a claim is the folder of its name beside this file
    - name: documents
      class: confidential
      volume: {persistentVolumeClaim: {claimName: documents}}
    - name: drafts
      class: restricted
      writable: true
      volume: {persistentVolumeClaim: {claimName: drafts}}
  classification:
    default: internal
    rules:
      - class: restricted
        detectors: [iban, payment-card, private-key, api-token]
  placement: # a class with no rule uses that of the next higher class
    - class: restricted
      allow: [local]
      onUnavailable: hold
  tools:
    allow: [file_read, file_list, file_grep, file_write]
