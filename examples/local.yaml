# Your own model, which must be able to call tools. llama-server's usual port is 8080, and vLLM's 8000.
apiVersion: aedile.dev/v1alpha1
kind: Substrate
metadata: {name: local}
spec:
  jurisdiction: on-prem
  maxClass: restricted
  quality: 40
  openai:
    baseUrl: http://127.0.0.1:11434/v1
    model: qwen3:8b
