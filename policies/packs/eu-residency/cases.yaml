apiVersion: v1
kind: Namespace
metadata:
  name: eu-residency
  labels:
    packs.aedile.dev/eu-residency: "true"
---
apiVersion: cli.aedile.dev/v1alpha1
kind: PolicyTest
metadata:
  name: eu-residency
spec:
  namespace: eu-residency
  cases:
    - name: public text goes to the best model in the EU
      text: Summarise the history of the bicycle.
      expect: {class: public, outcome: placed, substrate: eu}
    - name: with the EU down, it waits and does not leave
      down: [eu, local]
      expect: {outcome: queued}
    - name: contact details stay inside
      text: Write to customer@example.com about the delay.
      expect: {class: confidential, outcome: placed, substrate: local}
    - name: with the inside model down, they are redacted and stay in the EU
      text: Refund IT60 X054 2811 1010 0000 0123 456.
      down: [local]
      expect: {class: confidential, outcome: redacted, substrate: eu}
    - name: a national identifier is never sent, even redacted
      text: Codice fiscale RSSMRA85T10A562S
      down: [local]
      expect: {class: restricted, outcome: held}
