# A better model that somebody else runs.
apiVersion: aedile.dev/v1alpha1
kind: Substrate
metadata: {name: provider}
spec:
  jurisdiction: eu
  maxClass: internal
  quality: 90
  openai:
    baseUrl: https://llm.example.com/v1
    model: large
    # apiKeySecretRef: {name: provider, key: token}
