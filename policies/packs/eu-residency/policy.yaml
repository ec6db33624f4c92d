# Nothing goes to a model outside the EU, and personal identifiers stay on your own or are redacted.
# Replace `local` and `eu` with the names of your own and your EU-hosted Substrates.
# A starting point: it claims compliance with no law or standard.
apiVersion: aedile.dev/v1alpha1
kind: Policy
metadata:
  name: eu-residency
spec:
  namespaceSelector:
    matchLabels:
      packs.aedile.dev/eu-residency: "true"
  classification:
    rules:
      - class: confidential
        detectors: [email, phone, iban]
      - class: restricted
        detectors: [it-fiscal-code, fr-nir, de-tax-id, es-dni, nl-bsn]
  # Each class is stated, so that no other policy can open one.
  placement:
    - {class: public, allow: [eu, local], onUnavailable: queue}
    - {class: internal, allow: [eu, local], onUnavailable: queue}
    - {class: confidential, allow: [local], onUnavailable: redact}
    - {class: restricted, allow: [local], onUnavailable: hold}
