# Patient material stays on your own models, and is never redacted or briefed.
# Replace `local` with their names, and the pattern with the form of your record numbers.
# Detectors find identifiers, not diagnoses: keep patient files in restricted folders.
# A starting point: it claims compliance with no law or standard.
apiVersion: aedile.dev/v1alpha1
kind: Policy
metadata:
  name: health
spec:
  namespaceSelector:
    matchLabels:
      packs.aedile.dev/health: "true"
  classification:
    default: confidential # what staff type may describe a patient without naming one
    rules:
      - class: restricted
        sealed: true
        detectors: [gb-nhs, us-ssn, fr-nir, it-fiscal-code, nl-bsn]
        patterns: ['(?i)\b(MRN|medical record (no\.?|number))[ :#-]*\d{5,12}\b']
        paths: ["**/patients/**", "**/*.hl7", "**/*.dcm"]
  placement:
    - {class: confidential, allow: [local], onUnavailable: queue}
    - {class: restricted, allow: [local], onUnavailable: hold}
  statusMaxClass: public # answers stay out of etcd
