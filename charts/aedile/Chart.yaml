apiVersion: v2
name: aedile
description: Runs AI agents behind a policy gate and a verifiable ledger
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.33.0-0"
keywords: [agents, llm, operator, policy]
