# The static pod that runs the operator on the bootstrap node, until its Deployment can.
apiVersion: v1
kind: Pod
metadata:
  name: bootstrap-cluster-version-operator
  namespace: openshift-cluster-version
  labels: {k8s-app: cluster-version-operator}
spec:
  hostNetwork: true
  dnsPolicy: ClusterFirstWithHostNet
  terminationGracePeriodSeconds: 130
  volumes:
    - {name: kubeconfig, hostPath: {path: /etc/kubernetes/kubeconfig}}
    - {name: roots, hostPath: {path: /etc/ssl/certs}}
  containers:
    - name: cluster-version-operator
      image: "{{.ReleaseImage}}"
      args: [start, "--release-image={{.ReleaseImage}}", --listen=, --kubeconfig=/etc/kubernetes/kubeconfig]
      env:
        - {name: CLUSTER_PROFILE, value: "{{.ClusterProfile}}"}
        - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
      volumeMounts:
        - {name: kubeconfig, mountPath: /etc/kubernetes/kubeconfig, readOnly: true}
        - {name: roots, mountPath: /etc/ssl/certs, readOnly: true}
      # Only root on the host may read the installer's kubeconfig.
      securityContext: {privileged: true, runAsUser: 0, readOnlyRootFilesystem: true}
      terminationMessagePolicy: FallbackToLogsOnError
