# The namespace, and the account under which the three operators run.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: operator
  namespace: shop
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: operator
  namespace: shop
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
rules:
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: operator
  namespace: shop
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: operator}
subjects:
  - {kind: ServiceAccount, name: operator, namespace: shop}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: shop-operator
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
rules:
  - apiGroups: [config.openshift.io]
    resources: [clusteroperators, clusteroperators/status]
    resourceNames: [database, catalog, storefront]
    verbs: [get, list, watch, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: shop-operator
  annotations:
    include.release.openshift.io/self-managed-high-availability: "true"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: shop-operator}
subjects:
  - {kind: ServiceAccount, name: operator, namespace: shop}
