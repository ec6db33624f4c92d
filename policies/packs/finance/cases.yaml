apiVersion: v1
kind: Namespace
metadata:
  name: finance
  labels:
    packs.aedile.dev/finance: "true"
---
apiVersion: cli.aedile.dev/v1alpha1
kind: PolicyTest
metadata:
  name: finance
spec:
  namespace: finance
  cases:
    - name: ordinary work is internal, and an order number does not raise it
      text: Explain the variance on order 2027-004417.
      expect: {class: internal, outcome: placed, substrate: eu}
    - name: an account number stays inside
      text: Pay de89 3704 0044 0532 0130 00 by Friday.
      expect: {class: confidential, outcome: placed, substrate: local}
    - name: with the inside model down, it is redacted
      text: Pay DE89370400440532013000 by Friday.
      down: [local]
      expect: {outcome: redacted, substrate: eu}
    - name: a card number is never sent, even redacted
      text: The card is 4111-1111-1111-1111.
      down: [local]
      expect: {class: restricted, outcome: held}
    - name: a marked document is restricted
      text: This memo contains Material Non-Public Information.
      expect: {class: restricted, substrate: local}
    - name: a deal's files are restricted even in a public folder
      path: /docs/deals/2027/model.csv
      down: [local]
      expect: {class: restricted, outcome: held}
