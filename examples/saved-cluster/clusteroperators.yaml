# Four operators have the release; one of them is degraded.
apiVersion: v1
kind: List
items:
- apiVersion: config.openshift.io/v1
  kind: ClusterOperator
  metadata:
    name: dns
    annotations: {include.release.openshift.io/self-managed-high-availability: "true"}
  spec: {}
  status:
    versions: [{name: operator, version: 4.22.0}]
    relatedObjects:
    - {group: "", resource: namespaces, name: openshift-dns}
    - {group: apps, resource: deployments, namespace: openshift-dns, name: operator}
    conditions:
    - type: Available
      status: "True"
      lastTransitionTime: "2026-01-20T09:40:00Z"
      reason: AsExpected
    - type: Progressing
      status: "False"
      lastTransitionTime: "2026-03-12T14:30:00Z"
      reason: AsExpected
    - type: Degraded
      status: "False"
      lastTransitionTime: "2026-01-20T09:40:00Z"
      reason: AsExpected
- apiVersion: config.openshift.io/v1
  kind: ClusterOperator
  metadata:
    name: etcd
    annotations: {include.release.openshift.io/self-managed-high-availability: "true"}
  spec: {}
  status:
    versions: [{name: operator, version: 4.22.0}]
    relatedObjects:
    - {group: "", resource: namespaces, name: openshift-etcd}
    - {group: apps, resource: deployments, namespace: openshift-etcd, name: operator}
    conditions:
    - type: Available
      status: "True"
      lastTransitionTime: "2026-01-20T09:40:00Z"
      reason: AsExpected
    - type: Progressing
      status: "False"
      lastTransitionTime: "2026-03-12T14:30:00Z"
      reason: AsExpected
    - type: Degraded
      status: "False"
      lastTransitionTime: "2026-01-20T09:40:00Z"
      reason: AsExpected
- apiVersion: config.openshift.io/v1
  kind: ClusterOperator
  metadata:
    name: ingress
    annotations: {include.release.openshift.io/self-managed-high-availability: "true"}
  spec: {}
  status:
    versions: [{name: operator, version: 4.22.0}]
    relatedObjects:
    - {group: "", resource: namespaces, name: openshift-ingress}
    - {group: apps, resource: deployments, namespace: openshift-ingress, name: operator}
    conditions:
    - type: Available
      status: "True"
      lastTransitionTime: "2026-01-20T09:40:00Z"
      reason: AsExpected
    - type: Progressing
      status: "False"
      lastTransitionTime: "2026-03-12T14:30:00Z"
      reason: AsExpected
    - type: Degraded
      status: "True"
      lastTransitionTime: "2026-03-12T14:47:00Z"
      reason: RouterPodsPending
      message: "1 of 2 router pods cannot be scheduled"
- apiVersion: config.openshift.io/v1
  kind: ClusterOperator
  metadata:
    name: kube-apiserver
    annotations: {include.release.openshift.io/self-managed-high-availability: "true"}
  spec: {}
  status:
    versions: [{name: operator, version: 4.22.0}]
    relatedObjects:
    - {group: "", resource: namespaces, name: openshift-kube-apiserver}
    - {group: apps, resource: deployments, namespace: openshift-kube-apiserver, name: operator}
    conditions:
    - type: Available
      status: "True"
      lastTransitionTime: "2026-01-20T09:40:00Z"
      reason: AsExpected
    - type: Progressing
      status: "False"
      lastTransitionTime: "2026-03-12T14:30:00Z"
      reason: AsExpected
    - type: Degraded
      status: "False"
      lastTransitionTime: "2026-01-20T09:40:00Z"
      reason: AsExpected
- apiVersion: config.openshift.io/v1
  kind: ClusterOperator
  metadata:
    name: machine-config
    annotations: {include.release.openshift.io/self-managed-high-availability: "true"}
  spec: {}
  status:
    versions: [{name: operator, version: 4.21.6}]
    relatedObjects:
    - {group: "", resource: namespaces, name: openshift-machine-config}
    - {group: apps, resource: deployments, namespace: openshift-machine-config, name: operator}
    conditions:
    - type: Available
      status: "True"
      lastTransitionTime: "2026-01-20T09:40:00Z"
      reason: AsExpected
    - type: Progressing
      status: "True"
      lastTransitionTime: "2026-03-12T14:41:30Z"
      message: "Working towards 4.22.0"
    - type: Degraded
      status: "False"
      lastTransitionTime: "2026-01-20T09:40:00Z"
      reason: AsExpected
