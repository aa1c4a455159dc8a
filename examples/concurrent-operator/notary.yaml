apiVersion: v1
kind: ConfigMap
metadata:
  name: signing-policy
  namespace: default
data:
  validity: 24h
---
apiVersion: examples.plimsoll.dev/v1
kind: Notary
metadata:
  name: cluster
spec:
  policyConfigMap: signing-policy
