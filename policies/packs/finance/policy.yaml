# Card numbers and deal material stay on your own models. Account details do too, or are redacted.
# Replace `local` with their names, and add your deals' code names to the terms.
# A starting point: it claims compliance with no law or standard.
apiVersion: aedile.dev/v1alpha1
kind: Policy
metadata:
  name: finance
spec:
  namespaceSelector:
    matchLabels:
      packs.aedile.dev/finance: "true"
  classification:
    default: internal
    rules:
      - class: confidential
        detectors: [iban, email, phone]
      - class: restricted
        detectors: [payment-card, us-ssn, gb-nino, de-tax-id]
      - class: restricted
        sealed: true
        terms: [material non-public information, MNPI, inside information, suspicious activity report]
        paths: ["**/deals/**"]
  placement:
    - {class: confidential, allow: [local], onUnavailable: redact}
    - {class: restricted, allow: [local], onUnavailable: hold}
