# What the Policy and the Substrates mount lives in the namespace where aedile is installed.
apiVersion: v1
kind: ConfigMap
metadata:
  name: contracts
  namespace: aedile-system
data:
  contract.txt: |
    Agreement: Managed hosting
    Client: Example Holdings Ltd
    Supplier: Example Hosting GmbH
    Start date: 1 March 2027
    Term: 24 months
    Setup fee: 900 EUR
    Monthly fee: 4,200 EUR
    Payment: within 30 days
    Notice period: 90 days
    Governing law: Ireland
---
# The demo puts the model here. Embedded, a claim is the folder of that name beside this file.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: weights
  namespace: aedile-system
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
