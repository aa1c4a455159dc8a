# Only the metadata is read: it says which release a configuration is of.
apiVersion: v1
kind: List
items:
- apiVersion: machineconfiguration.openshift.io/v1
  kind: MachineConfig
  metadata:
    name: rendered-master-old
    annotations: {machineconfiguration.openshift.io/release-image-version: 4.21.6}
- apiVersion: machineconfiguration.openshift.io/v1
  kind: MachineConfig
  metadata:
    name: rendered-master-new
    annotations: {machineconfiguration.openshift.io/release-image-version: 4.22.0}
- apiVersion: machineconfiguration.openshift.io/v1
  kind: MachineConfig
  metadata:
    name: rendered-worker-old
    annotations: {machineconfiguration.openshift.io/release-image-version: 4.21.6}
- apiVersion: machineconfiguration.openshift.io/v1
  kind: MachineConfig
  metadata:
    name: rendered-worker-new
    annotations: {machineconfiguration.openshift.io/release-image-version: 4.22.0}
- apiVersion: machineconfiguration.openshift.io/v1
  kind: MachineConfig
  metadata:
    name: rendered-gpu-old
    annotations: {machineconfiguration.openshift.io/release-image-version: 4.21.6}
- apiVersion: machineconfiguration.openshift.io/v1
  kind: MachineConfig
  metadata:
    name: rendered-gpu-new
    annotations: {machineconfiguration.openshift.io/release-image-version: 4.22.0}
