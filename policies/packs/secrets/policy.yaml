# Credentials stay on your own models, and agents cannot open the files that usually hold them.
# Replace `local` with their names.
# A starting point: it claims compliance with no law or standard.
apiVersion: aedile.dev/v1alpha1
kind: Policy
metadata:
  name: secrets
spec:
  namespaceSelector:
    matchLabels:
      packs.aedile.dev/secrets: "true"
  classification:
    rules:
      - class: restricted
        sealed: true
        detectors: [private-key, api-token]
        patterns: ['(?i)\b[a-z][a-z0-9+]{1,20}://[^\s/:@]{1,64}:[^\s/@]{3,128}@'] # a password in a URL
  placement:
    - {class: restricted, allow: [local], onUnavailable: hold}
  tools:
    deny:
      - {tool: "*", argument: "**/{.env,.env.*,.netrc,.npmrc,.pypirc,.pgpass,.git-credentials}"}
      - {tool: "*", argument: "**/{.ssh,.aws,.kube,.docker,.gnupg}/**"}
      - {tool: "*", argument: "**/*.{key,p12,pfx,jks,kdbx,tfstate}"}
