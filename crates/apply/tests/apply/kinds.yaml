# The manifests of the differential test in converge.rs.
#
# Each document is a kind. A manifest is its `base`, with none or one of the choices of each axis merged in at the
# JSON pointer `at`. `pod` points to a pod template, which has the first document's axes too. `added` is what a
# controller or an injector writes, wherever its parent exists. NAME and 30000 become a name and a node port that
# no other object has.
base:
  metadata: {labels: {app: web}}
  spec:
    containers: [{name: main, image: "web:1"}]
axes:
  - at: /spec/containers/0
    any:
      - {image: web}
      - {image: "web:latest"}
      - {image: "localhost:5000/web"}
      - {image: "web@sha256:0000000000000000000000000000000000000000000000000000000000000000"}
      - {image: PLACEHOLDER}
      - {imagePullPolicy: Never}
  - at: /spec/containers/0
    any:
      - env: [{name: A, value: "1"}, {name: B, value: $(A)}]
      - env: [{name: B, value: "2"}, {name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
  - at: /spec/containers/0
    any:
      - readinessProbe: {httpGet: {port: 80}}
      - readinessProbe: {tcpSocket: {port: 80}, periodSeconds: 3}
      - readinessProbe: {grpc: {port: 80}}
  - at: /spec/containers/0
    any:
      - ports: [{name: web, containerPort: 80}]
      - ports: [{name: web, containerPort: 81}, {containerPort: 80, protocol: UDP}]
  - at: /spec/containers/0
    any:
      - resources: {limits: {cpu: 1}, requests: {memory: 1Gi}}
      - securityContext: {capabilities: {drop: [ALL]}, seccompProfile: {type: Localhost, localhostProfile: a}}
      - securityContext: {seccompProfile: {type: RuntimeDefault}}
  - at: /spec
    any:
      - volumes: [{name: v}]
      - volumes: [{name: v, emptyDir: {medium: Memory}}, {name: w, emptyDir: {}}]
      - volumes: [{name: v, configMap: {name: a}}]
      - volumes: [{name: v, secret: {secretName: a}}, {name: w, hostPath: {path: /a}}]
  - at: /spec
    any: [{serviceAccountName: a}, {serviceAccountName: b}, {serviceAccount: c}]
  - at: /spec
    any:
      - {hostNetwork: true, dnsPolicy: ClusterFirstWithHostNet}
      - {initContainers: [{name: first, image: first}], terminationGracePeriodSeconds: 1}
  - at: /spec
    any:
      - {tolerations: [{key: a, operator: Exists}], nodeSelector: {a: "1"}}
      - {tolerations: [{key: b, value: "1"}], nodeSelector: {b: "1"}}
---
base: {apiVersion: apps/v1, kind: Deployment, spec: {selector: {matchLabels: {app: web}}}}
pod: /spec/template
added:
  /metadata/annotations: {deployment.kubernetes.io/revision: "3"}
  /spec/template/metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}
axes:
  - at: /spec
    any:
      - strategy: {type: Recreate}
      - strategy: {rollingUpdate: {maxSurge: 0}}
      - strategy: {type: RollingUpdate}
  - {at: /spec, any: [{replicas: 0}, {replicas: 3, minReadySeconds: 5}, {paused: true, revisionHistoryLimit: 1}]}
  - at: /spec
    any: [{selector: {matchLabels: {tier: a}}, template: {metadata: {labels: {tier: a}}}}]
---
base: {apiVersion: apps/v1, kind: DaemonSet, spec: {selector: {matchLabels: {app: web}}}}
pod: /spec/template
axes:
  - at: /spec
    any:
      - updateStrategy: {type: OnDelete}
      - updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
      - updateStrategy: {rollingUpdate: {maxUnavailable: 10%}}
---
base: {apiVersion: apps/v1, kind: StatefulSet, spec: {serviceName: web, selector: {matchLabels: {app: web}}}}
pod: /spec/template
axes:
  - at: /spec
    any:
      - updateStrategy: {type: OnDelete}
      - updateStrategy: {type: RollingUpdate}
      - updateStrategy: {rollingUpdate: {partition: 1}}
  - at: /spec
    any:
      - {podManagementPolicy: Parallel}
      - persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}
      - volumeClaimTemplates:
          - {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
base: {apiVersion: batch/v1, kind: Job, spec: {template: {spec: {restartPolicy: Never}}}}
pod: /spec/template
axes:
  - {at: /spec, any: [{parallelism: 3}, {completions: 2}, {completions: 2, completionMode: Indexed}]}
  - {at: /spec, any: [{backoffLimit: 1}, {suspend: true, activeDeadlineSeconds: 9}]}
---
base:
  apiVersion: batch/v1
  kind: CronJob
  spec: {schedule: "@daily", jobTemplate: {spec: {template: {spec: {restartPolicy: Never}}}}}
pod: /spec/jobTemplate/spec/template
axes:
  - {at: /spec, any: [{suspend: true, timeZone: Etc/UTC}, {concurrencyPolicy: Forbid, failedJobsHistoryLimit: 0}]}
---
base: {apiVersion: v1, kind: Service, spec: {selector: {app: web}, ports: [{name: web, port: 80}]}}
added:
  /metadata/annotations: {service.beta.openshift.io/serving-cert-signed-by: signer}
axes:
  - at: /spec
    any:
      - {clusterIP: None}
      - {type: NodePort}
      - {type: NodePort, externalTrafficPolicy: Local, ports: [{name: web, port: 80, nodePort: 30000}]}
      - {type: LoadBalancer}
      - {type: LoadBalancer, externalTrafficPolicy: Local, loadBalancerSourceRanges: [10.0.0.0/8]}
      - {type: LoadBalancer, loadBalancerClass: example.com/a, ports: [{name: web, port: 80, nodePort: 30000}]}
      - {type: ExternalName, externalName: a.example.com, selector: null}
  - at: /spec/ports/0
    any: [{targetPort: 8080}, {port: 81}, {protocol: UDP, name: dns}]
  - at: /spec
    any:
      - {sessionAffinity: ClientIP}
      - {sessionAffinity: ClientIP, sessionAffinityConfig: {clientIP: {timeoutSeconds: 5}}}
  - {at: /spec, any: [{ipFamilyPolicy: PreferDualStack}, {internalTrafficPolicy: Local}, {selector: {tier: a}}]}
---
base:
  apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
axes:
  - at: ""
    any:
      - {apiVersion: autoscaling/v1}
      - {apiVersion: autoscaling/v1, spec: {targetCPUUtilizationPercentage: 50}}
      - spec: {metrics: [{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1Gi}}}]}
      - spec: {behavior: {scaleDown: {stabilizationWindowSeconds: 5}}}
      - spec: {behavior: {scaleUp: {selectPolicy: Disabled}}}
  - {at: /spec, any: [{minReplicas: 2}]}
---
base: {apiVersion: v1, kind: ConfigMap}
added:
  /metadata/annotations: {example.com/checked: "true"}
axes:
  - {at: "", any: [{data: {a: "1", b: "2"}}, {data: {a: "3"}}, {binaryData: {a: MQ==}}]}
  - {at: "", any: [{immutable: true}]}
  - {at: /metadata, any: [{labels: {a: "1"}, annotations: {a: "1"}}, {labels: {b: "1"}}]}
---
base: {apiVersion: v1, kind: Secret}
axes:
  - {at: "", any: [{data: {a: MQ==, b: Mg==}}, {stringData: {a: "3", c: "4"}}, {stringData: {a: "5"}}]}
  - {at: "", any: [{type: example.com/a}, {type: Opaque}]}
---
base: {apiVersion: v1, kind: Namespace}
added:
  /metadata/annotations: {openshift.io/sa.scc.uid-range: 1000/1000}
axes:
  - at: /metadata
    any:
      - {labels: {pod-security.kubernetes.io/warn: baseline}, annotations: {openshift.io/node-selector: ""}}
      - {labels: {a: "1"}}
---
base: {apiVersion: v1, kind: ServiceAccount}
added:
  "": {secrets: [{name: token}]}
axes:
  - {at: "", any: [{imagePullSecrets: [{name: a}]}, {imagePullSecrets: [{name: b}]}]}
  - {at: "", any: [{automountServiceAccountToken: false}]}
---
base: {apiVersion: v1, kind: PersistentVolumeClaim, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
axes:
  - {at: /spec, any: [{volumeMode: Block}, {storageClassName: a}]}
---
base: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role}
axes:
  - at: ""
    any:
      - rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
      - rules: [{apiGroups: [apps], resources: [deployments], verbs: [list]}]
---
base: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole}
axes:
  - at: ""
    any:
      - rules: [{nonResourceURLs: [/a], verbs: [get]}]
      - aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: "1"}}]}
---
base:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: a}
axes:
  - {at: "", any: [{subjects: [{kind: User, name: a}]}, {subjects: [{kind: ServiceAccount, name: b}]}]}
  - {at: /roleRef, any: [{kind: ClusterRole}]}
---
base:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  roleRef: {kind: ClusterRole, name: a}
axes:
  - {at: "", any: [{subjects: [{kind: Group, name: a}]}, {subjects: [{kind: User, name: b}]}]}
  - {at: /roleRef, any: [{name: b}]}
---
base: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, spec: {podSelector: {}}}
axes:
  - {at: /spec, any: [{egress: [{}]}, {policyTypes: [Egress]}, {ingress: [{ports: [{port: 80}]}]}]}
  - {at: /spec/podSelector, any: [{matchLabels: {a: "1"}}]}
---
base: {apiVersion: networking.k8s.io/v1, kind: Ingress, spec: {rules: [{host: a.example.com}]}}
axes:
  - at: /spec
    any:
      - defaultBackend: {service: {name: a, port: {number: 80}}}
      - defaultBackend: {service: {name: a, port: {name: web}}}
      - defaultBackend: {resource: {kind: Bucket, name: a}}
---
base: {apiVersion: policy/v1, kind: PodDisruptionBudget, spec: {selector: {}}}
axes:
  - {at: /spec, any: [{minAvailable: 1}, {maxUnavailable: 10%}]}
---
base: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, value: 1}
axes:
  - {at: "", any: [{value: 2}, {preemptionPolicy: Never}, {description: a}]}
---
base: {apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: example.com/a}
axes:
  - {at: "", any: [{parameters: {a: "1"}}, {reclaimPolicy: Retain}, {allowVolumeExpansion: true}]}
---
base:
  apiVersion: flowcontrol.apiserver.k8s.io/v1
  kind: FlowSchema
  spec: {priorityLevelConfiguration: {name: workload-low}}
axes:
  - at: /spec
    any:
      - {matchingPrecedence: 2000, distinguisherMethod: {type: ByUser}}
      - rules: [{subjects: [{kind: User, user: {name: a}}], nonResourceRules: [{verbs: [get], nonResourceURLs: [/a]}]}]
---
base:
  apiVersion: flowcontrol.apiserver.k8s.io/v1
  kind: PriorityLevelConfiguration
  spec: {type: Limited, limited: {limitResponse: {type: Reject}}}
axes:
  - at: /spec/limited
    any:
      - limitResponse: {type: Queue, queuing: {}}
      - {nominalConcurrencyShares: 1, limitResponse: {type: Queue, queuing: {queues: 16}}}
---
base:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  spec:
    matchConstraints: {resourceRules: [{apiGroups: [none.example.com], apiVersions: [v1], resources: [as], operations: [CREATE]}]}
    validations: [{expression: "true"}]
axes:
  - at: /spec
    any:
      - {failurePolicy: Ignore, variables: [{name: a, expression: "1"}, {name: b, expression: variables.a}]}
      - {variables: [{name: b, expression: "1"}, {name: a, expression: variables.b}], matchConstraints: {matchPolicy: Exact}}
---
base:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  spec: {policyName: none, validationActions: [Deny]}
axes:
  - at: /spec
    any:
      - {validationActions: [Warn, Audit], matchResources: {objectSelector: {matchLabels: {a: "1"}}}}
      - paramRef: {name: a, parameterNotFoundAction: Deny}
      - paramRef: {selector: {}, parameterNotFoundAction: Deny}
---
base:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata: {annotations: {service.beta.openshift.io/inject-cabundle: "true"}}
  webhooks:
    - name: a.example.com
      sideEffects: None
      admissionReviewVersions: [v1]
      clientConfig: {service: {namespace: none, name: none}}
      rules: [{apiGroups: [none.example.com], apiVersions: [v1], resources: [as], operations: [CREATE]}]
added:
  /webhooks/0/clientConfig: {caBundle: Y2E=}
axes:
  - at: /webhooks/0
    any:
      - clientConfig: {service: null, url: "https://127.0.0.1:1/"}
      - {name: b.example.com}
      - {failurePolicy: Ignore, namespaceSelector: {matchLabels: {a: "1"}}, clientConfig: {service: {port: 8443}}}
---
base:
  apiVersion: admissionregistration.k8s.io/v1
  kind: MutatingWebhookConfiguration
  metadata: {annotations: {cert-manager.io/inject-ca-from: a/b}}
  webhooks:
    - name: a.example.com
      sideEffects: None
      admissionReviewVersions: [v1]
      clientConfig: {url: "https://127.0.0.1:1/"}
added:
  /webhooks/0/clientConfig: {caBundle: Y2E=}
axes:
  - at: /webhooks/0
    any: [{reinvocationPolicy: IfNeeded}, {clientConfig: {url: null, service: {namespace: none, name: none}}}]
---
base:
  apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: as.NAME.example.com, annotations: {service.beta.openshift.io/inject-cabundle: "true"}}
  spec:
    group: NAME.example.com
    scope: Namespaced
    names: {kind: A, plural: as}
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
added:
  /spec/conversion/webhook/clientConfig: {caBundle: CERTIFICATE}
axes:
  - at: /spec
    any:
      - conversion: {strategy: None}
      - conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://127.0.0.1:1/"}}}
      - conversion:
          strategy: Webhook
          webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: none, name: none}}}
  - at: /spec
    any:
      - versions:
          - {name: v1, served: false, storage: false, schema: {openAPIV3Schema: {type: object}}}
          - {name: v2, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}, subresources: {status: {}}}
  - {at: /spec/names, any: [{shortNames: [NAME], singular: one, listKind: Many}]}
---
# Its CRD is in converge.rs: each version defaults a field that the other lacks.
base: {apiVersion: example.com/v1, kind: Oven, spec: {heat: 1}}
axes:
  - at: ""
    any:
      - {spec: {racks: [{name: a}, {name: b, level: 2}]}}
      - {apiVersion: example.com/v2}
      - {spec: {door: {}}}
      - {spec: {door: {open: true}}}
      - {apiVersion: example.com/v2, spec: {fan: false, racks: [{name: b}]}}
