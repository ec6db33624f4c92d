apiVersion: v1
kind: Namespace
metadata:
  name: secrets
  labels:
    packs.aedile.dev/secrets: "true"
---
apiVersion: cli.aedile.dev/v1alpha1
kind: PolicyTest
metadata:
  name: secrets
spec:
  namespace: secrets
  cases:
    - name: a commit hash and a plain URL are no secrets
      text: See 9fceb02d0ae598e95dc970b74767f19372d61af8 at https://git.example.com:8443/app.
      expect: {class: public, substrate: frontier}
    - name: an access key stays inside
      text: export AWS_ACCESS_KEY_ID=AKIAIOSFODNN7EXAMPLE
      expect: {class: restricted, substrate: local}
    - name: a password in a URL holds the run while the model is down
      text: postgres://app:made-up@db.example.com/app
      down: [local]
      expect: {class: restricted, outcome: held}
    - name: an environment file cannot be read
      tool: file_read
      path: /docs/app/.env.production
      expect: {outcome: refused}
    - name: nor a key searched
      tool: file_grep
      path: /docs/home/.ssh/id_ed25519
      expect: {outcome: refused}
    - name: other files can
      tool: file_read
      path: /docs/app/environment.md
      expect: {outcome: allowed}
