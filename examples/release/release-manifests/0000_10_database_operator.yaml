# Run level 10: the component, the operator that rolls it out, and the report to wait for.
apiVersion: v1
kind: ConfigMap
metadata:
  name: database-operator
  namespace: shop
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
data:
  component.yaml: |
    name: database
    namespace: shop
    tasks:
      - {name: Server, manifests: [server.yaml.gotmpl]}
  server.yaml.gotmpl: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: database}
    spec:
      selector:
        matchLabels: {app: database}
      template:
        metadata:
          labels: {app: database}
        spec:
          containers:
            - {name: server, image: "registry.example.com/shop/database:{{ .Version }}"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: database-operator
  namespace: shop
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
spec:
  selector:
    matchLabels: {app: database-operator}
  template:
    metadata:
      labels: {app: database-operator}
    spec:
      serviceAccountName: operator
      volumes:
        - {name: component, configMap: {name: database-operator}}
      containers:
        - name: operator
          image: registry.example.com/plimsoll:latest
          args: [component, start, /component]
          env:
            - {name: RELEASE_VERSION, value: 1.0.0}
          volumeMounts:
            - {name: component, mountPath: /component}
---
apiVersion: config.openshift.io/v1
kind: ClusterOperator
metadata:
  name: database
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
spec: {}
status:
  versions:
    - {name: operator, version: 1.0.0}
