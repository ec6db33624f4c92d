apiVersion: aedile.dev/v1alpha1
kind: Policy
metadata: {name: contract-fees}
spec:
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: default}
  folders:
    - {name: contracts, class: restricted, volume: {persistentVolumeClaim: {claimName: contracts}}}
    - {name: reports, class: restricted, writable: true, volume: {persistentVolumeClaim: {claimName: reports}}}
  placement:
    - {class: restricted, allow: [local]}
  tools:
    allow: [file_read, table_export]
---
apiVersion: aedile.dev/v1alpha1
kind: Agent
metadata: {name: extractor}
spec:
  mission: Read the contract, then give its monthly fee in EUR and its notice period in days.
  model: {temperature: 0}
  tools: [file_read]
  folders: [{name: contracts}]
  output:
    schema:
      type: object
      required: [monthlyFee, noticeDays]
      properties:
        monthlyFee: {type: number}
        noticeDays: {type: integer}
---
apiVersion: aedile.dev/v1alpha1
kind: Workflow
metadata: {name: fees}
spec:
  inputs:
    required: [contracts]
    properties:
      contracts: {type: array, items: {type: string}}
  folders: [{name: reports, write: true}]
  consents: [write]
  steps:
    - name: terms
      forEach: ${inputs.contracts}
      retries: 1
      agent: extractor
      message: The contract is ${item}
    - name: export
      tool: table_export
      arguments:
        path: /reports/fees.csv
        items: ${inputs.contracts}
        rows: ${steps.terms.output}
        overwrite: true
