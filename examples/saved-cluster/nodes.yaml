# master-2 is rebooting and worker-3 is draining.
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Node
  metadata:
    name: master-0
    labels: {node-role.kubernetes.io/master: ""}
    annotations:
      machineconfiguration.openshift.io/currentConfig: rendered-master-new
      machineconfiguration.openshift.io/desiredConfig: rendered-master-new
      machineconfiguration.openshift.io/state: Done
  status:
    conditions:
    - type: Ready
      status: "True"
      lastTransitionTime: "2026-01-20T09:40:00Z"
      lastHeartbeatTime: "2026-03-12T14:54:00Z"
- apiVersion: v1
  kind: Node
  metadata:
    name: master-1
    labels: {node-role.kubernetes.io/master: ""}
    annotations:
      machineconfiguration.openshift.io/currentConfig: rendered-master-new
      machineconfiguration.openshift.io/desiredConfig: rendered-master-new
      machineconfiguration.openshift.io/state: Done
  status:
    conditions:
    - type: Ready
      status: "True"
      lastTransitionTime: "2026-01-20T09:40:00Z"
      lastHeartbeatTime: "2026-03-12T14:54:00Z"
- apiVersion: v1
  kind: Node
  metadata:
    name: master-2
    labels: {node-role.kubernetes.io/master: ""}
    annotations:
      machineconfiguration.openshift.io/currentConfig: rendered-master-old
      machineconfiguration.openshift.io/desiredConfig: rendered-master-new
      machineconfiguration.openshift.io/state: Rebooting
  spec: {unschedulable: true}
  status:
    conditions:
    - type: Ready
      status: "Unknown"
      lastTransitionTime: "2026-03-12T14:53:20Z"
      reason: NodeStatusUnknown
- apiVersion: v1
  kind: Node
  metadata:
    name: worker-0
    labels: {node-role.kubernetes.io/worker: ""}
    annotations:
      machineconfiguration.openshift.io/currentConfig: rendered-worker-new
      machineconfiguration.openshift.io/desiredConfig: rendered-worker-new
      machineconfiguration.openshift.io/state: Done
  status:
    conditions:
    - type: Ready
      status: "True"
      lastTransitionTime: "2026-01-20T09:40:00Z"
      lastHeartbeatTime: "2026-03-12T14:54:00Z"
- apiVersion: v1
  kind: Node
  metadata:
    name: worker-1
    labels: {node-role.kubernetes.io/worker: ""}
    annotations:
      machineconfiguration.openshift.io/currentConfig: rendered-worker-new
      machineconfiguration.openshift.io/desiredConfig: rendered-worker-new
      machineconfiguration.openshift.io/state: Done
  status:
    conditions:
    - type: Ready
      status: "True"
      lastTransitionTime: "2026-01-20T09:40:00Z"
      lastHeartbeatTime: "2026-03-12T14:54:00Z"
- apiVersion: v1
  kind: Node
  metadata:
    name: worker-2
    labels: {node-role.kubernetes.io/worker: ""}
    annotations:
      machineconfiguration.openshift.io/currentConfig: rendered-worker-new
      machineconfiguration.openshift.io/desiredConfig: rendered-worker-new
      machineconfiguration.openshift.io/state: Done
  status:
    conditions:
    - type: Ready
      status: "True"
      lastTransitionTime: "2026-01-20T09:40:00Z"
      lastHeartbeatTime: "2026-03-12T14:54:00Z"
- apiVersion: v1
  kind: Node
  metadata:
    name: worker-3
    labels: {node-role.kubernetes.io/worker: ""}
    annotations:
      machineconfiguration.openshift.io/currentConfig: rendered-worker-old
      machineconfiguration.openshift.io/desiredConfig: rendered-worker-new
      machineconfiguration.openshift.io/state: Working
      machineconfiguration.openshift.io/desiredDrain: drain-rendered-worker-new
      machineconfiguration.openshift.io/lastAppliedDrain: uncordon-rendered-worker-old
  spec: {unschedulable: true}
  status:
    conditions:
    - type: Ready
      status: "True"
      lastTransitionTime: "2026-01-20T09:40:00Z"
      lastHeartbeatTime: "2026-03-12T14:54:00Z"
- apiVersion: v1
  kind: Node
  metadata:
    name: gpu-0
    labels: {node-role.kubernetes.io/gpu: "", node-role.kubernetes.io/worker: ""}
    annotations:
      machineconfiguration.openshift.io/currentConfig: rendered-gpu-old
      machineconfiguration.openshift.io/desiredConfig: rendered-gpu-old
      machineconfiguration.openshift.io/state: Done
  status:
    conditions:
    - type: Ready
      status: "True"
      lastTransitionTime: "2026-01-20T09:40:00Z"
      lastHeartbeatTime: "2026-03-12T14:54:00Z"
