apiVersion: examples.plimsoll.dev/v1
kind: Greeter
metadata:
  name: cluster
spec:
  namespace: default
  greeting: Hello
