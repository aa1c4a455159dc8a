# During an update, both versions are listed.
apiVersion: config.openshift.io/v1
kind: FeatureGate
metadata:
  name: cluster
spec: {}
status:
  featureGates:
  - version: 4.22.0
    enabled: [{name: GatewayAPI}, {name: UpgradeStatus}]
    disabled: [{name: NewFrontend}]
  - version: 4.21.6
    enabled: [{name: GatewayAPI}, {name: OldScheduler}]
    disabled: [{name: UpgradeStatus}]
