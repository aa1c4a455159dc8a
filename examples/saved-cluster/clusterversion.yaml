# An invented cluster, late in an update from 4.21.6 to 4.22.0.
apiVersion: config.openshift.io/v1
kind: ClusterVersion
metadata:
  name: version
spec:
  clusterID: 7b0c1c0e-5d0a-4c57-9d3b-2f6f4d1e8a11
  channel: stable-4.22
  desiredUpdate: {version: 4.22.0, image: "registry.example.com/release:4.22.0"}
status:
  observedGeneration: 3
  versionHash: ""
  availableUpdates: null
  desired: {version: 4.22.0, image: "registry.example.com/release:4.22.0"}
  conditions:
  - type: Available
    status: "True"
    lastTransitionTime: "2026-01-20T09:40:00Z"
    message: "Done applying 4.21.6"
  - type: Failing
    status: "False"
    lastTransitionTime: "2026-01-20T09:40:00Z"
  - type: Progressing
    status: "True"
    lastTransitionTime: "2026-03-12T14:02:00Z"
    reason: ClusterOperatorUpdating
    message: "Working towards 4.22.0: 574 of 668 done (85% complete), waiting on machine-config"
  history:
  - version: 4.22.0
    image: registry.example.com/release:4.22.0
    state: Partial
    verified: true
    startedTime: "2026-03-12T14:02:00Z"
    completionTime: null
  - version: 4.21.6
    image: registry.example.com/release:4.21.6
    state: Completed
    verified: true
    startedTime: "2026-02-10T10:00:00Z"
    completionTime: "2026-02-10T11:08:00Z"
  - version: 4.21.2
    image: registry.example.com/release:4.21.2
    state: Completed
    verified: true
    startedTime: "2026-01-20T09:05:00Z"
    completionTime: "2026-01-20T09:40:00Z"
