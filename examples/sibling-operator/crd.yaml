apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: greeters.examples.plimsoll.dev
spec:
  group: examples.plimsoll.dev
  scope: Cluster
  names: {kind: Greeter, plural: greeters}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        x-kubernetes-validations:
        - rule: self.metadata.name == 'cluster'
          message: a cluster has one Greeter, named "cluster"
        properties:
          spec:
            type: object
            required: [namespace, greeting]
            properties:
              namespace: {type: string}
              greeting: {type: string}
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
