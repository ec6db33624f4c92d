# Two places where inference can run. aedile starts a llama-server for each.
apiVersion: aedile.dev/v1alpha1
kind: Substrate
metadata:
  name: inside
spec:
  jurisdiction: on-prem
  maxClass: restricted
  quality: 40
  llamaServer:
    model:
      path: inside.gguf
      volume: {persistentVolumeClaim: {claimName: weights}}
---
# This one stands in for a provider. A real one has `openai` or `anthropic` in place of `llamaServer`.
apiVersion: aedile.dev/v1alpha1
kind: Substrate
metadata:
  name: outside
spec:
  jurisdiction: us
  maxClass: public
  quality: 95
  llamaServer:
    model:
      path: outside.gguf
      volume: {persistentVolumeClaim: {claimName: weights}}
