apiVersion: cli.aedile.dev/v1alpha1
kind: PolicyTest
metadata: {name: handbook}
spec:
  namespace: default
  cases:
    - {name: a page can be read, tool: file_read, path: /pages/leave.md, expect: {outcome: allowed}}
    - {name: a personnel file cannot, tool: file_read, path: /pages/personnel/absences.md, expect: {outcome: refused}}
