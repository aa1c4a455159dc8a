apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata:
  name: master
  labels:
    machineconfiguration.openshift.io/mco-built-in: ""
    operator.machineconfiguration.openshift.io/required-for-upgrade: ""
    pools.operator.machineconfiguration.openshift.io/master: ""
spec:
  nodeSelector: {matchLabels: {node-role.kubernetes.io/master: ""}}
  machineConfigSelector: {matchLabels: {machineconfiguration.openshift.io/role: master}}
---
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata:
  name: worker
  labels:
    machineconfiguration.openshift.io/mco-built-in: ""
    pools.operator.machineconfiguration.openshift.io/worker: ""
spec:
  nodeSelector: {matchLabels: {node-role.kubernetes.io/worker: ""}}
  machineConfigSelector: {matchLabels: {machineconfiguration.openshift.io/role: worker}}
