# Two pools are updating, and one is paused.
apiVersion: v1
kind: List
items:
- apiVersion: machineconfiguration.openshift.io/v1
  kind: MachineConfigPool
  metadata:
    name: master
  spec:
    paused: false
    nodeSelector: {matchLabels: {node-role.kubernetes.io/master: ""}}
    configuration: {name: rendered-master-new}
  status:
    configuration: {name: rendered-master-old}
    machineCount: 3
    updatedMachineCount: 2
    readyMachineCount: 2
    unavailableMachineCount: 1
    degradedMachineCount: 0
    conditions:
    - type: Updating
      status: "True"
      lastTransitionTime: "2026-03-12T14:42:10Z"
- apiVersion: machineconfiguration.openshift.io/v1
  kind: MachineConfigPool
  metadata:
    name: worker
  spec:
    paused: false
    nodeSelector: {matchLabels: {node-role.kubernetes.io/worker: ""}}
    configuration: {name: rendered-worker-new}
  status:
    configuration: {name: rendered-worker-old}
    machineCount: 4
    updatedMachineCount: 3
    readyMachineCount: 3
    unavailableMachineCount: 1
    degradedMachineCount: 0
    conditions:
    - type: Updating
      status: "True"
      lastTransitionTime: "2026-03-12T14:42:10Z"
- apiVersion: machineconfiguration.openshift.io/v1
  kind: MachineConfigPool
  metadata:
    name: gpu
  spec:
    paused: true
    nodeSelector: {matchLabels: {node-role.kubernetes.io/gpu: ""}}
    configuration: {name: rendered-gpu-new}
  status:
    configuration: {name: rendered-gpu-old}
    machineCount: 1
    updatedMachineCount: 0
    readyMachineCount: 0
    unavailableMachineCount: 0
    degradedMachineCount: 0
    conditions:
    - type: Updating
      status: "False"
      lastTransitionTime: "2026-01-20T09:40:00Z"
