# Run level 20: the component, the operator that rolls it out, and the report to wait for.
apiVersion: v1
kind: ConfigMap
metadata:
  name: catalog-operator
  namespace: shop
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
data:
  component.yaml: |
    name: catalog
    namespace: shop
    tasks:
      - {name: Server, manifests: [server.yaml.gotmpl]}
  server.yaml.gotmpl: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: catalog}
    spec:
      selector:
        matchLabels: {app: catalog}
      template:
        metadata:
          labels: {app: catalog}
        spec:
          containers:
            - {name: server, image: "registry.example.com/shop/catalog:{{ .Version }}"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: catalog-operator
  namespace: shop
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
spec:
  selector:
    matchLabels: {app: catalog-operator}
  template:
    metadata:
      labels: {app: catalog-operator}
    spec:
      serviceAccountName: operator
      volumes:
        - {name: component, configMap: {name: catalog-operator}}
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
  name: catalog
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
spec: {}
status:
  versions:
    - {name: operator, version: 1.0.0}
