apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: shop-operator
  namespace: shop
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll:shop-operator
rules:
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - clusteroperators.config.openshift.io
  - featuregates.config.openshift.io
  resources:
  - customresourcedefinitions
  verbs:
  - watch
- apiGroups:
  - config.openshift.io
  resources:
  - clusteroperators
  verbs:
  - create
- apiGroups:
  - config.openshift.io
  resourceNames:
  - shop
  resources:
  - clusteroperators
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - config.openshift.io
  resourceNames:
  - shop
  resources:
  - clusteroperators/status
  verbs:
  - update
- apiGroups:
  - config.openshift.io
  resourceNames:
  - cluster
  resources:
  - featuregates
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: plimsoll:shop-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: plimsoll:shop-operator
subjects:
- kind: ServiceAccount
  name: shop-operator
  namespace: shop
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: plimsoll:shop-operator
  namespace: default
rules:
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: plimsoll:shop-operator
  namespace: default
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: plimsoll:shop-operator
subjects:
- kind: ServiceAccount
  name: shop-operator
  namespace: shop
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: plimsoll:shop-operator
  namespace: shop
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resourceNames:
  - banner
  - checkout
  - settings
  resources:
  - configmaps
  verbs:
  - create
  - get
  - patch
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - create
  - list
  - watch
- apiGroups:
  - apps
  resourceNames:
  - web
  resources:
  - deployments
  verbs:
  - delete
  - get
  - patch
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - create
  - list
  - watch
- apiGroups:
  - batch
  resourceNames:
  - migrate
  resources:
  - jobs
  verbs:
  - delete
  - get
  - patch
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - shop
  resources:
  - leases
  verbs:
  - get
  - list
  - update
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: plimsoll:shop-operator
  namespace: shop
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: plimsoll:shop-operator
subjects:
- kind: ServiceAccount
  name: shop-operator
  namespace: shop
---
apiVersion: v1
data:
  banner.yaml.gotmpl: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: banner}
    data:
    {{- if eq .Version "2.0.0" }}
      not a valid key: Welcome
    {{- else }}
      text: Welcome
    {{- end }}
  checkout.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: checkout}
  component.yaml: |
    apiVersion: plimsoll.dev/v1
    kind: Component
    name: shop
    namespace: shop
    operands:
      web: registry.example.com/web:1
    tasks:
      - name: Config
        manifests: [config.yaml.gotmpl]
      - name: Checkout
        manifests: [checkout.yaml]
        featureGate: NewCheckout
      - name: Web
        manifests: [web.yaml.gotmpl]
        timeout: 30m
      - name: Banner
        manifests: [banner.yaml.gotmpl]
  config.yaml.gotmpl: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings}
    data:
      greeting: hello
    {{- if ne .Version "3.0.0" }}
      dropped: by version 3.0.0
    {{- end }}
    ---
    apiVersion: batch/v1
    kind: Job
    metadata: {name: migrate}
    spec:
      ttlSecondsAfterFinished: 60
      template:
        spec:
          restartPolicy: Never
          containers: [{name: main, image: registry.example.com/migrate:1}]
  web.yaml.gotmpl: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 2
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers: [{name: main, image: "{{ .Operands.web }}"}]
kind: ConfigMap
metadata:
  name: shop-operator
  namespace: shop
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/name: shop-operator
    app.kubernetes.io/part-of: plimsoll
  name: shop-operator
  namespace: shop
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: shop-operator
      app.kubernetes.io/part-of: plimsoll
  template:
    metadata:
      labels:
        app.kubernetes.io/name: shop-operator
        app.kubernetes.io/part-of: plimsoll
    spec:
      containers:
      - args:
        - component
        - start
        - /etc/component
        - --namespace=shop
        - --listen=:8080
        env:
        - name: RELEASE_VERSION
          value: "1.0.0"
        image: registry.example.com/plimsoll:0.1.0
        livenessProbe:
          httpGet:
            path: /healthz
            port: metrics
          timeoutSeconds: 5
        name: operator
        ports:
        - containerPort: 8080
          name: metrics
        readinessProbe:
          httpGet:
            path: /readyz
            port: metrics
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 10m
            memory: 32Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /etc/component
          name: component
          readOnly: true
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: shop-operator
      volumes:
      - configMap:
          items:
          - key: banner.yaml.gotmpl
            path: banner.yaml.gotmpl
          - key: checkout.yaml
            path: checkout.yaml
          - key: component.yaml
            path: component.yaml
          - key: config.yaml.gotmpl
            path: config.yaml.gotmpl
          - key: web.yaml.gotmpl
            path: web.yaml.gotmpl
          name: shop-operator
        name: component
