# Generated from the chart by `npm run generate`. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: spillway-system
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusteroffloadings.spillway.dev
spec:
  group: spillway.dev
  scope: Cluster
  names:
    kind: ClusterOffloading
    listKind: ClusterOffloadingList
    singular: clusteroffloading
    plural: clusteroffloadings
    shortNames:
      - cso
    categories:
      - spillway
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Strategy
          type: string
          jsonPath: .spec.policy.podOffloadingStrategy
        - name: Namespaces
          type: integer
          jsonPath: .status.namespaces
        - name: Pods
          type: string
          jsonPath: .status.usage.pods
        - name: CPU
          type: string
          jsonPath: .status.usage.cpu
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: One policy for all the namespaces that it selects, which form one team.
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                namespaceSelector:
                  type: object
                  properties:
                    matchLabels:
                      description: Labels that must all be present.
                      type: object
                      additionalProperties:
                        type: string
                        maxLength: 63
                        pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                    matchExpressions:
                      description: Requirements that must all hold.
                      maxItems: 64
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                            maxLength: 317
                            pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                            description: The label to test.
                          operator:
                            type: string
                            enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                            description: How the label relates to the values.
                          values:
                            description: The values to compare with.
                            maxItems: 256
                            type: array
                            items:
                              type: string
                              maxLength: 63
                              pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                        required:
                          - key
                          - operator
                        x-kubernetes-validations:
                          - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                            message: Exists and DoesNotExist take no values; every other operator needs some
                  description: The namespaces that get the policy. Empty selects all. Spillway's own, kube-system, kube-public and kube-node-lease are never selected.
                policy:
                  default:
                    podOffloadingStrategy: LocalAndRemote
                    namespaceMappingStrategy: DefaultName
                    preference: LocalFirst
                    returnAfter: Never
                    apiAccess: None
                  description: A NamespaceOffloading's spec, which each selected namespace gets.
                  type: object
                  properties:
                    podOffloadingStrategy:
                      default: LocalAndRemote
                      description: Where ordinary pods may run. A pod with a forcing RuntimeClass always runs remotely.
                      type: string
                      enum:
                        - LocalAndRemote
                        - Local
                        - Remote
                    clusterSelector:
                      description: The remotes that this namespace may use, by their cluster labels. Empty selects all.
                      type: object
                      properties:
                        nodeSelectorTerms:
                          default: []
                          description: Terms, of which one must hold.
                          maxItems: 64
                          type: array
                          items:
                            type: object
                            properties:
                              matchExpressions:
                                description: Requirements on labels, which must all hold.
                                maxItems: 64
                                type: array
                                items:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                      maxLength: 317
                                      pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                      description: The label to test.
                                    operator:
                                      type: string
                                      enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                        - Gt
                                        - Lt
                                      description: How the label relates to the values.
                                    values:
                                      description: The values to compare with.
                                      maxItems: 256
                                      type: array
                                      items:
                                        type: string
                                        maxLength: 63
                                        pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                  required:
                                    - key
                                    - operator
                                  x-kubernetes-validations:
                                    - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                      message: Exists and DoesNotExist take no values; every other operator needs some
                                    - rule: "!(self.operator in ['Gt', 'Lt']) || (has(self.values) && size(self.values) == 1 && self.values[0].matches('^[0-9]+$'))"
                                      message: Gt and Lt take one whole number
                              matchFields:
                                description: Requirements on metadata.name, which must all hold.
                                maxItems: 64
                                type: array
                                items:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                      enum:
                                        - metadata.name
                                      description: The field to test.
                                    operator:
                                      type: string
                                      enum:
                                        - In
                                        - NotIn
                                      description: Whether the name is the value.
                                    values:
                                      minItems: 1
                                      maxItems: 1
                                      type: array
                                      items:
                                        type: string
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                      description: One name.
                                  required:
                                    - key
                                    - operator
                                    - values
                    namespaceMappingStrategy:
                      default: DefaultName
                      description: "How the remote namespace is named: this name and home's ID, this name, or remoteNamespaceName. Immutable."
                      x-kubernetes-validations:
                        - rule: self == oldSelf
                          message: "is immutable: delete the policy and create it again"
                      type: string
                      enum:
                        - DefaultName
                        - EnforceSameName
                        - SelectedName
                    remoteNamespaceName:
                      description: The remote namespace, with SelectedName. Immutable.
                      type: string
                      maxLength: 63
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$
                    preference:
                      default: LocalFirst
                      description: Under LocalAndRemote, where a pod goes when it fits both at home and remotely.
                      type: string
                      enum:
                        - LocalFirst
                        - RemoteFirst
                    spillAfter:
                      description: "Under LocalFirst, how long a pod stays unschedulable before it spills, so that home's autoscaler can add a node. Default: it spills at once."
                      type: string
                      maxLength: 32
                      pattern: ^(\d+(\.\d+)?(ms|s|m|h))+$
                    returnAfter:
                      default: Never
                      description: Under LocalFirst, how long a ReplicaSet pod runs remotely before it is evicted once home has room, or Never.
                      type: string
                      maxLength: 32
                      pattern: ^Never$|^(\d+(\.\d+)?(ms|s|m|h))+$
                    podDefaults:
                      description: Shapes the copies of this namespace's pods.
                      type: object
                      properties:
                        tolerations:
                          description: Added to the copy's tolerations.
                          maxItems: 64
                          type: array
                          items:
                            type: object
                            properties:
                              key:
                                description: The taint's key. Empty, with Exists, matches every taint.
                                type: string
                                maxLength: 317
                              operator:
                                description: Equal, the default, also compares the value.
                                type: string
                                enum:
                                  - Equal
                                  - Exists
                              value:
                                description: The taint's value.
                                type: string
                                maxLength: 63
                                pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                              effect:
                                description: Empty matches every effect.
                                type: string
                                enum:
                                  - ""
                                  - NoSchedule
                                  - PreferNoSchedule
                                  - NoExecute
                              tolerationSeconds:
                                description: For how long a NoExecute taint is tolerated.
                                type: integer
                        affinity:
                          description: The copy's affinity. A pod's own replaces the policy's, which replaces the RemoteCluster's.
                          type: object
                          properties:
                            nodeAffinity:
                              description: As in a pod.
                              type: object
                              properties:
                                requiredDuringSchedulingIgnoredDuringExecution:
                                  description: What the node must meet.
                                  type: object
                                  properties:
                                    nodeSelectorTerms:
                                      minItems: 1
                                      maxItems: 16
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          matchExpressions:
                                            description: Requirements on labels, which must all hold.
                                            maxItems: 64
                                            type: array
                                            items:
                                              type: object
                                              properties:
                                                key:
                                                  type: string
                                                  maxLength: 317
                                                  pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                                  description: The label to test.
                                                operator:
                                                  type: string
                                                  enum:
                                                    - In
                                                    - NotIn
                                                    - Exists
                                                    - DoesNotExist
                                                    - Gt
                                                    - Lt
                                                  description: How the label relates to the values.
                                                values:
                                                  description: The values to compare with.
                                                  maxItems: 256
                                                  type: array
                                                  items:
                                                    type: string
                                                    maxLength: 63
                                                    pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                              required:
                                                - key
                                                - operator
                                              x-kubernetes-validations:
                                                - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                                  message: Exists and DoesNotExist take no values; every other operator needs some
                                                - rule: "!(self.operator in ['Gt', 'Lt']) || (has(self.values) && size(self.values) == 1 && self.values[0].matches('^[0-9]+$'))"
                                                  message: Gt and Lt take one whole number
                                          matchFields:
                                            description: Requirements on metadata.name, which must all hold.
                                            maxItems: 64
                                            type: array
                                            items:
                                              type: object
                                              properties:
                                                key:
                                                  type: string
                                                  enum:
                                                    - metadata.name
                                                  description: The field to test.
                                                operator:
                                                  type: string
                                                  enum:
                                                    - In
                                                    - NotIn
                                                  description: Whether the name is the value.
                                                values:
                                                  minItems: 1
                                                  maxItems: 1
                                                  type: array
                                                  items:
                                                    type: string
                                                    maxLength: 253
                                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                                  description: One name.
                                              required:
                                                - key
                                                - operator
                                                - values
                                      description: Terms, of which one must hold.
                                  required:
                                    - nodeSelectorTerms
                                preferredDuringSchedulingIgnoredDuringExecution:
                                  description: Preferences.
                                  maxItems: 16
                                  type: array
                                  items:
                                    type: object
                                    properties:
                                      weight:
                                        type: integer
                                        minimum: 1
                                        maximum: 100
                                        description: How much this preference counts.
                                      preference:
                                        type: object
                                        properties:
                                          matchExpressions:
                                            description: Requirements on labels, which must all hold.
                                            maxItems: 64
                                            type: array
                                            items:
                                              type: object
                                              properties:
                                                key:
                                                  type: string
                                                  maxLength: 317
                                                  pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                                  description: The label to test.
                                                operator:
                                                  type: string
                                                  enum:
                                                    - In
                                                    - NotIn
                                                    - Exists
                                                    - DoesNotExist
                                                    - Gt
                                                    - Lt
                                                  description: How the label relates to the values.
                                                values:
                                                  description: The values to compare with.
                                                  maxItems: 256
                                                  type: array
                                                  items:
                                                    type: string
                                                    maxLength: 63
                                                    pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                              required:
                                                - key
                                                - operator
                                              x-kubernetes-validations:
                                                - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                                  message: Exists and DoesNotExist take no values; every other operator needs some
                                                - rule: "!(self.operator in ['Gt', 'Lt']) || (has(self.values) && size(self.values) == 1 && self.values[0].matches('^[0-9]+$'))"
                                                  message: Gt and Lt take one whole number
                                          matchFields:
                                            description: Requirements on metadata.name, which must all hold.
                                            maxItems: 64
                                            type: array
                                            items:
                                              type: object
                                              properties:
                                                key:
                                                  type: string
                                                  enum:
                                                    - metadata.name
                                                  description: The field to test.
                                                operator:
                                                  type: string
                                                  enum:
                                                    - In
                                                    - NotIn
                                                  description: Whether the name is the value.
                                                values:
                                                  minItems: 1
                                                  maxItems: 1
                                                  type: array
                                                  items:
                                                    type: string
                                                    maxLength: 253
                                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                                  description: One name.
                                              required:
                                                - key
                                                - operator
                                                - values
                                        description: The term.
                                    required:
                                      - weight
                                      - preference
                            podAffinity:
                              description: As in a pod.
                              type: object
                              properties:
                                requiredDuringSchedulingIgnoredDuringExecution:
                                  description: Terms that must all hold.
                                  maxItems: 16
                                  type: array
                                  items:
                                    type: object
                                    properties:
                                      topologyKey:
                                        type: string
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                        description: The node label whose values are the domains.
                                      labelSelector:
                                        description: The other pods.
                                        type: object
                                        properties:
                                          matchLabels:
                                            description: Labels that must all be present.
                                            type: object
                                            additionalProperties:
                                              type: string
                                              maxLength: 63
                                              pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                          matchExpressions:
                                            description: Requirements that must all hold.
                                            maxItems: 64
                                            type: array
                                            items:
                                              type: object
                                              properties:
                                                key:
                                                  type: string
                                                  maxLength: 317
                                                  pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                                  description: The label to test.
                                                operator:
                                                  type: string
                                                  enum:
                                                    - In
                                                    - NotIn
                                                    - Exists
                                                    - DoesNotExist
                                                  description: How the label relates to the values.
                                                values:
                                                  description: The values to compare with.
                                                  maxItems: 256
                                                  type: array
                                                  items:
                                                    type: string
                                                    maxLength: 63
                                                    pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                              required:
                                                - key
                                                - operator
                                              x-kubernetes-validations:
                                                - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                                  message: Exists and DoesNotExist take no values; every other operator needs some
                                      namespaces:
                                        description: "Their namespaces. Default: the copy's own."
                                        type: array
                                        items:
                                          type: string
                                          maxLength: 63
                                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                      namespaceSelector:
                                        description: Their namespaces, by label.
                                        type: object
                                        properties:
                                          matchLabels:
                                            description: Labels that must all be present.
                                            type: object
                                            additionalProperties:
                                              type: string
                                              maxLength: 63
                                              pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                          matchExpressions:
                                            description: Requirements that must all hold.
                                            maxItems: 64
                                            type: array
                                            items:
                                              type: object
                                              properties:
                                                key:
                                                  type: string
                                                  maxLength: 317
                                                  pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                                  description: The label to test.
                                                operator:
                                                  type: string
                                                  enum:
                                                    - In
                                                    - NotIn
                                                    - Exists
                                                    - DoesNotExist
                                                  description: How the label relates to the values.
                                                values:
                                                  description: The values to compare with.
                                                  maxItems: 256
                                                  type: array
                                                  items:
                                                    type: string
                                                    maxLength: 63
                                                    pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                              required:
                                                - key
                                                - operator
                                              x-kubernetes-validations:
                                                - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                                  message: Exists and DoesNotExist take no values; every other operator needs some
                                      matchLabelKeys:
                                        description: Labels whose values they must share with the pod.
                                        type: array
                                        items:
                                          type: string
                                          maxLength: 317
                                          pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                      mismatchLabelKeys:
                                        description: Labels whose values they must not share with the pod.
                                        type: array
                                        items:
                                          type: string
                                          maxLength: 317
                                          pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                    required:
                                      - topologyKey
                                preferredDuringSchedulingIgnoredDuringExecution:
                                  description: Preferences.
                                  maxItems: 16
                                  type: array
                                  items:
                                    type: object
                                    properties:
                                      weight:
                                        type: integer
                                        minimum: 1
                                        maximum: 100
                                        description: How much this preference counts.
                                      podAffinityTerm:
                                        type: object
                                        properties:
                                          topologyKey:
                                            type: string
                                            maxLength: 317
                                            pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                            description: The node label whose values are the domains.
                                          labelSelector:
                                            description: The other pods.
                                            type: object
                                            properties:
                                              matchLabels:
                                                description: Labels that must all be present.
                                                type: object
                                                additionalProperties:
                                                  type: string
                                                  maxLength: 63
                                                  pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                              matchExpressions:
                                                description: Requirements that must all hold.
                                                maxItems: 64
                                                type: array
                                                items:
                                                  type: object
                                                  properties:
                                                    key:
                                                      type: string
                                                      maxLength: 317
                                                      pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                                      description: The label to test.
                                                    operator:
                                                      type: string
                                                      enum:
                                                        - In
                                                        - NotIn
                                                        - Exists
                                                        - DoesNotExist
                                                      description: How the label relates to the values.
                                                    values:
                                                      description: The values to compare with.
                                                      maxItems: 256
                                                      type: array
                                                      items:
                                                        type: string
                                                        maxLength: 63
                                                        pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                                  required:
                                                    - key
                                                    - operator
                                                  x-kubernetes-validations:
                                                    - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                                      message: Exists and DoesNotExist take no values; every other operator needs some
                                          namespaces:
                                            description: "Their namespaces. Default: the copy's own."
                                            type: array
                                            items:
                                              type: string
                                              maxLength: 63
                                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                          namespaceSelector:
                                            description: Their namespaces, by label.
                                            type: object
                                            properties:
                                              matchLabels:
                                                description: Labels that must all be present.
                                                type: object
                                                additionalProperties:
                                                  type: string
                                                  maxLength: 63
                                                  pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                              matchExpressions:
                                                description: Requirements that must all hold.
                                                maxItems: 64
                                                type: array
                                                items:
                                                  type: object
                                                  properties:
                                                    key:
                                                      type: string
                                                      maxLength: 317
                                                      pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                                      description: The label to test.
                                                    operator:
                                                      type: string
                                                      enum:
                                                        - In
                                                        - NotIn
                                                        - Exists
                                                        - DoesNotExist
                                                      description: How the label relates to the values.
                                                    values:
                                                      description: The values to compare with.
                                                      maxItems: 256
                                                      type: array
                                                      items:
                                                        type: string
                                                        maxLength: 63
                                                        pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                                  required:
                                                    - key
                                                    - operator
                                                  x-kubernetes-validations:
                                                    - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                                      message: Exists and DoesNotExist take no values; every other operator needs some
                                          matchLabelKeys:
                                            description: Labels whose values they must share with the pod.
                                            type: array
                                            items:
                                              type: string
                                              maxLength: 317
                                              pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                          mismatchLabelKeys:
                                            description: Labels whose values they must not share with the pod.
                                            type: array
                                            items:
                                              type: string
                                              maxLength: 317
                                              pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                        required:
                                          - topologyKey
                                        description: The term.
                                    required:
                                      - weight
                                      - podAffinityTerm
                            podAntiAffinity:
                              description: As in a pod.
                              type: object
                              properties:
                                requiredDuringSchedulingIgnoredDuringExecution:
                                  description: Terms that must all hold.
                                  maxItems: 16
                                  type: array
                                  items:
                                    type: object
                                    properties:
                                      topologyKey:
                                        type: string
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                        description: The node label whose values are the domains.
                                      labelSelector:
                                        description: The other pods.
                                        type: object
                                        properties:
                                          matchLabels:
                                            description: Labels that must all be present.
                                            type: object
                                            additionalProperties:
                                              type: string
                                              maxLength: 63
                                              pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                          matchExpressions:
                                            description: Requirements that must all hold.
                                            maxItems: 64
                                            type: array
                                            items:
                                              type: object
                                              properties:
                                                key:
                                                  type: string
                                                  maxLength: 317
                                                  pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                                  description: The label to test.
                                                operator:
                                                  type: string
                                                  enum:
                                                    - In
                                                    - NotIn
                                                    - Exists
                                                    - DoesNotExist
                                                  description: How the label relates to the values.
                                                values:
                                                  description: The values to compare with.
                                                  maxItems: 256
                                                  type: array
                                                  items:
                                                    type: string
                                                    maxLength: 63
                                                    pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                              required:
                                                - key
                                                - operator
                                              x-kubernetes-validations:
                                                - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                                  message: Exists and DoesNotExist take no values; every other operator needs some
                                      namespaces:
                                        description: "Their namespaces. Default: the copy's own."
                                        type: array
                                        items:
                                          type: string
                                          maxLength: 63
                                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                      namespaceSelector:
                                        description: Their namespaces, by label.
                                        type: object
                                        properties:
                                          matchLabels:
                                            description: Labels that must all be present.
                                            type: object
                                            additionalProperties:
                                              type: string
                                              maxLength: 63
                                              pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                          matchExpressions:
                                            description: Requirements that must all hold.
                                            maxItems: 64
                                            type: array
                                            items:
                                              type: object
                                              properties:
                                                key:
                                                  type: string
                                                  maxLength: 317
                                                  pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                                  description: The label to test.
                                                operator:
                                                  type: string
                                                  enum:
                                                    - In
                                                    - NotIn
                                                    - Exists
                                                    - DoesNotExist
                                                  description: How the label relates to the values.
                                                values:
                                                  description: The values to compare with.
                                                  maxItems: 256
                                                  type: array
                                                  items:
                                                    type: string
                                                    maxLength: 63
                                                    pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                              required:
                                                - key
                                                - operator
                                              x-kubernetes-validations:
                                                - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                                  message: Exists and DoesNotExist take no values; every other operator needs some
                                      matchLabelKeys:
                                        description: Labels whose values they must share with the pod.
                                        type: array
                                        items:
                                          type: string
                                          maxLength: 317
                                          pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                      mismatchLabelKeys:
                                        description: Labels whose values they must not share with the pod.
                                        type: array
                                        items:
                                          type: string
                                          maxLength: 317
                                          pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                    required:
                                      - topologyKey
                                preferredDuringSchedulingIgnoredDuringExecution:
                                  description: Preferences.
                                  maxItems: 16
                                  type: array
                                  items:
                                    type: object
                                    properties:
                                      weight:
                                        type: integer
                                        minimum: 1
                                        maximum: 100
                                        description: How much this preference counts.
                                      podAffinityTerm:
                                        type: object
                                        properties:
                                          topologyKey:
                                            type: string
                                            maxLength: 317
                                            pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                            description: The node label whose values are the domains.
                                          labelSelector:
                                            description: The other pods.
                                            type: object
                                            properties:
                                              matchLabels:
                                                description: Labels that must all be present.
                                                type: object
                                                additionalProperties:
                                                  type: string
                                                  maxLength: 63
                                                  pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                              matchExpressions:
                                                description: Requirements that must all hold.
                                                maxItems: 64
                                                type: array
                                                items:
                                                  type: object
                                                  properties:
                                                    key:
                                                      type: string
                                                      maxLength: 317
                                                      pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                                      description: The label to test.
                                                    operator:
                                                      type: string
                                                      enum:
                                                        - In
                                                        - NotIn
                                                        - Exists
                                                        - DoesNotExist
                                                      description: How the label relates to the values.
                                                    values:
                                                      description: The values to compare with.
                                                      maxItems: 256
                                                      type: array
                                                      items:
                                                        type: string
                                                        maxLength: 63
                                                        pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                                  required:
                                                    - key
                                                    - operator
                                                  x-kubernetes-validations:
                                                    - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                                      message: Exists and DoesNotExist take no values; every other operator needs some
                                          namespaces:
                                            description: "Their namespaces. Default: the copy's own."
                                            type: array
                                            items:
                                              type: string
                                              maxLength: 63
                                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                          namespaceSelector:
                                            description: Their namespaces, by label.
                                            type: object
                                            properties:
                                              matchLabels:
                                                description: Labels that must all be present.
                                                type: object
                                                additionalProperties:
                                                  type: string
                                                  maxLength: 63
                                                  pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                              matchExpressions:
                                                description: Requirements that must all hold.
                                                maxItems: 64
                                                type: array
                                                items:
                                                  type: object
                                                  properties:
                                                    key:
                                                      type: string
                                                      maxLength: 317
                                                      pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                                      description: The label to test.
                                                    operator:
                                                      type: string
                                                      enum:
                                                        - In
                                                        - NotIn
                                                        - Exists
                                                        - DoesNotExist
                                                      description: How the label relates to the values.
                                                    values:
                                                      description: The values to compare with.
                                                      maxItems: 256
                                                      type: array
                                                      items:
                                                        type: string
                                                        maxLength: 63
                                                        pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                                  required:
                                                    - key
                                                    - operator
                                                  x-kubernetes-validations:
                                                    - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                                      message: Exists and DoesNotExist take no values; every other operator needs some
                                          matchLabelKeys:
                                            description: Labels whose values they must share with the pod.
                                            type: array
                                            items:
                                              type: string
                                              maxLength: 317
                                              pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                          mismatchLabelKeys:
                                            description: Labels whose values they must not share with the pod.
                                            type: array
                                            items:
                                              type: string
                                              maxLength: 317
                                              pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                        required:
                                          - topologyKey
                                        description: The term.
                                    required:
                                      - weight
                                      - podAffinityTerm
                    budget:
                      description: The most requests that this namespace runs remotely at once, such as cpu, memory, pods and storage.
                      type: object
                      additionalProperties:
                        anyOf:
                          - type: integer
                          - type: string
                        x-kubernetes-int-or-string: true
                        minimum: 0
                        maxLength: 64
                        pattern: ^\+?(\d+(\.\d*)?|\.\d+)([KMGTPE]i|[eE][+-]?\d{1,3}|[numkMGTPE])?$
                      maxProperties: 64
                      x-kubernetes-validations:
                        - rule: self.all(name, !name.startsWith('limits.') && !name.startsWith('count/'))
                          message: "a budget is on requests: use names such as cpu, memory and pods"
                    volumeClaims:
                      description: Claims whose storage a remote reaches too. A pod with any other claim cannot travel, unless Spillway provisions it.
                      maxItems: 256
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            description: The claim at home.
                          remoteName:
                            description: "The claim in the remote namespace. Default: the same name."
                            type: string
                            maxLength: 253
                          cluster:
                            description: "The RemoteCluster that has it. Default: every remote."
                            type: string
                            maxLength: 253
                        required:
                          - name
                    services:
                      description: Services of other namespaces that copies may call through a tunnel.
                      maxItems: 256
                      type: array
                      items:
                        type: object
                        properties:
                          namespace:
                            type: string
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            description: The Service's namespace.
                          name:
                            description: "The Service. Default: all of that namespace's."
                            type: string
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        required:
                          - namespace
                    apiAccess:
                      default: None
                      description: "Home: a copy gets its home service account's API token, and talks to home."
                      type: string
                      enum:
                        - None
                        - Home
                    tokenAudiences:
                      description: Other audiences that pods may project tokens for, such as a cloud's IAM.
                      maxItems: 64
                      type: array
                      items:
                        type: string
                        minLength: 1
                  x-kubernetes-validations:
                    - rule: self.namespaceMappingStrategy != 'SelectedName' || (has(self.remoteNamespaceName) && self.remoteNamespaceName != '')
                      message: SelectedName needs a remoteNamespaceName
                    - rule: "(has(self.remoteNamespaceName) ? self.remoteNamespaceName : '') == (has(oldSelf.remoteNamespaceName) ? oldSelf.remoteNamespaceName : '')"
                      message: "remoteNamespaceName is immutable: delete the policy and create it again"
                sharedBudget:
                  description: The most requests that all the selected namespaces together run remotely at once.
                  type: object
                  additionalProperties:
                    anyOf:
                      - type: integer
                      - type: string
                    x-kubernetes-int-or-string: true
                    minimum: 0
                    maxLength: 64
                    pattern: ^\+?(\d+(\.\d*)?|\.\d+)([KMGTPE]i|[eE][+-]?\d{1,3}|[numkMGTPE])?$
                  maxProperties: 64
                  x-kubernetes-validations:
                    - rule: self.all(name, !name.startsWith('limits.') && !name.startsWith('count/'))
                      message: "a budget is on requests: use names such as cpu, memory and pods"
                weight:
                  default: 1
                  description: On a remote with Fair sharing, a team of weight 2 gets twice as much as a team of weight 1.
                  type: integer
                  minimum: 1
                  maximum: 10000
              required:
                - namespaceSelector
              x-kubernetes-validations:
                - rule: self.policy.namespaceMappingStrategy != 'SelectedName'
                  message: "SelectedName would give every namespace the same remote namespace: use DefaultName or EnforceSameName"
              description: Which namespaces get which policy.
            status:
              type: object
              properties:
                namespaces:
                  description: How many namespaces have its policy.
                  type: integer
                usage:
                  description: The requests of those namespaces' unfinished pods that are on a remote, or on their way.
                  type: object
                  additionalProperties:
                    type: string
                shares:
                  description: Its share of each remote with Fair sharing that it uses or waits for.
                  type: array
                  items:
                    type: object
                    properties:
                      cluster:
                        type: string
                        description: The RemoteCluster.
                      resource:
                        description: "The dominant resource: that of which the team uses the largest part."
                        type: string
                      percent:
                        type: number
                        description: That part, before it is divided by the weight.
                      isWaiting:
                        description: Some of its pods wait for room or for the budget there.
                        type: boolean
                    required:
                      - cluster
                      - percent
                conditions:
                  description: "Ready: each namespace has been given the policy. Overridden names the selected namespaces in which another policy wins."
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: What the condition is about.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether it holds.
                      reason:
                        description: The cause, in one word.
                        type: string
                      message:
                        description: The cause, and what to do about it.
                        type: string
                      lastTransitionTime:
                        description: When the status last changed.
                        type: string
                      observedGeneration:
                        description: The generation of the spec that this describes.
                        type: integer
                    required:
                      - type
                      - status
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
              description: What Spillway observes.
          x-kubernetes-validations:
            - rule: size(self.metadata.name) <= 63
              message: the name must be at most 63 characters
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: namespaceoffloadings.spillway.dev
spec:
  group: spillway.dev
  scope: Namespaced
  names:
    kind: NamespaceOffloading
    listKind: NamespaceOffloadingList
    singular: namespaceoffloading
    plural: namespaceoffloadings
    shortNames:
      - nso
    categories:
      - spillway
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Strategy
          type: string
          jsonPath: .spec.podOffloadingStrategy
        - name: Remote namespace
          type: string
          jsonPath: .status.remoteNamespaceName
        - name: Pods
          type: string
          jsonPath: .status.usage.pods
        - name: CPU
          type: string
          jsonPath: .status.usage.cpu
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: The policy that lets a namespace's pods run in other clusters.
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                podOffloadingStrategy:
                  default: LocalAndRemote
                  description: Where ordinary pods may run. A pod with a forcing RuntimeClass always runs remotely.
                  type: string
                  enum:
                    - LocalAndRemote
                    - Local
                    - Remote
                clusterSelector:
                  description: The remotes that this namespace may use, by their cluster labels. Empty selects all.
                  type: object
                  properties:
                    nodeSelectorTerms:
                      default: []
                      description: Terms, of which one must hold.
                      maxItems: 64
                      type: array
                      items:
                        type: object
                        properties:
                          matchExpressions:
                            description: Requirements on labels, which must all hold.
                            maxItems: 64
                            type: array
                            items:
                              type: object
                              properties:
                                key:
                                  type: string
                                  maxLength: 317
                                  pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                  description: The label to test.
                                operator:
                                  type: string
                                  enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    - Gt
                                    - Lt
                                  description: How the label relates to the values.
                                values:
                                  description: The values to compare with.
                                  maxItems: 256
                                  type: array
                                  items:
                                    type: string
                                    maxLength: 63
                                    pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                              required:
                                - key
                                - operator
                              x-kubernetes-validations:
                                - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                  message: Exists and DoesNotExist take no values; every other operator needs some
                                - rule: "!(self.operator in ['Gt', 'Lt']) || (has(self.values) && size(self.values) == 1 && self.values[0].matches('^[0-9]+$'))"
                                  message: Gt and Lt take one whole number
                          matchFields:
                            description: Requirements on metadata.name, which must all hold.
                            maxItems: 64
                            type: array
                            items:
                              type: object
                              properties:
                                key:
                                  type: string
                                  enum:
                                    - metadata.name
                                  description: The field to test.
                                operator:
                                  type: string
                                  enum:
                                    - In
                                    - NotIn
                                  description: Whether the name is the value.
                                values:
                                  minItems: 1
                                  maxItems: 1
                                  type: array
                                  items:
                                    type: string
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  description: One name.
                              required:
                                - key
                                - operator
                                - values
                namespaceMappingStrategy:
                  default: DefaultName
                  description: "How the remote namespace is named: this name and home's ID, this name, or remoteNamespaceName. Immutable."
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: "is immutable: delete the policy and create it again"
                  type: string
                  enum:
                    - DefaultName
                    - EnforceSameName
                    - SelectedName
                remoteNamespaceName:
                  description: The remote namespace, with SelectedName. Immutable.
                  type: string
                  maxLength: 63
                  pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$
                preference:
                  default: LocalFirst
                  description: Under LocalAndRemote, where a pod goes when it fits both at home and remotely.
                  type: string
                  enum:
                    - LocalFirst
                    - RemoteFirst
                spillAfter:
                  description: "Under LocalFirst, how long a pod stays unschedulable before it spills, so that home's autoscaler can add a node. Default: it spills at once."
                  type: string
                  maxLength: 32
                  pattern: ^(\d+(\.\d+)?(ms|s|m|h))+$
                returnAfter:
                  default: Never
                  description: Under LocalFirst, how long a ReplicaSet pod runs remotely before it is evicted once home has room, or Never.
                  type: string
                  maxLength: 32
                  pattern: ^Never$|^(\d+(\.\d+)?(ms|s|m|h))+$
                podDefaults:
                  description: Shapes the copies of this namespace's pods.
                  type: object
                  properties:
                    tolerations:
                      description: Added to the copy's tolerations.
                      maxItems: 64
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            description: The taint's key. Empty, with Exists, matches every taint.
                            type: string
                            maxLength: 317
                          operator:
                            description: Equal, the default, also compares the value.
                            type: string
                            enum:
                              - Equal
                              - Exists
                          value:
                            description: The taint's value.
                            type: string
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                          effect:
                            description: Empty matches every effect.
                            type: string
                            enum:
                              - ""
                              - NoSchedule
                              - PreferNoSchedule
                              - NoExecute
                          tolerationSeconds:
                            description: For how long a NoExecute taint is tolerated.
                            type: integer
                    affinity:
                      description: The copy's affinity. A pod's own replaces the policy's, which replaces the RemoteCluster's.
                      type: object
                      properties:
                        nodeAffinity:
                          description: As in a pod.
                          type: object
                          properties:
                            requiredDuringSchedulingIgnoredDuringExecution:
                              description: What the node must meet.
                              type: object
                              properties:
                                nodeSelectorTerms:
                                  minItems: 1
                                  maxItems: 16
                                  type: array
                                  items:
                                    type: object
                                    properties:
                                      matchExpressions:
                                        description: Requirements on labels, which must all hold.
                                        maxItems: 64
                                        type: array
                                        items:
                                          type: object
                                          properties:
                                            key:
                                              type: string
                                              maxLength: 317
                                              pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                              description: The label to test.
                                            operator:
                                              type: string
                                              enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                                - Gt
                                                - Lt
                                              description: How the label relates to the values.
                                            values:
                                              description: The values to compare with.
                                              maxItems: 256
                                              type: array
                                              items:
                                                type: string
                                                maxLength: 63
                                                pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                          required:
                                            - key
                                            - operator
                                          x-kubernetes-validations:
                                            - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                              message: Exists and DoesNotExist take no values; every other operator needs some
                                            - rule: "!(self.operator in ['Gt', 'Lt']) || (has(self.values) && size(self.values) == 1 && self.values[0].matches('^[0-9]+$'))"
                                              message: Gt and Lt take one whole number
                                      matchFields:
                                        description: Requirements on metadata.name, which must all hold.
                                        maxItems: 64
                                        type: array
                                        items:
                                          type: object
                                          properties:
                                            key:
                                              type: string
                                              enum:
                                                - metadata.name
                                              description: The field to test.
                                            operator:
                                              type: string
                                              enum:
                                                - In
                                                - NotIn
                                              description: Whether the name is the value.
                                            values:
                                              minItems: 1
                                              maxItems: 1
                                              type: array
                                              items:
                                                type: string
                                                maxLength: 253
                                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                              description: One name.
                                          required:
                                            - key
                                            - operator
                                            - values
                                  description: Terms, of which one must hold.
                              required:
                                - nodeSelectorTerms
                            preferredDuringSchedulingIgnoredDuringExecution:
                              description: Preferences.
                              maxItems: 16
                              type: array
                              items:
                                type: object
                                properties:
                                  weight:
                                    type: integer
                                    minimum: 1
                                    maximum: 100
                                    description: How much this preference counts.
                                  preference:
                                    type: object
                                    properties:
                                      matchExpressions:
                                        description: Requirements on labels, which must all hold.
                                        maxItems: 64
                                        type: array
                                        items:
                                          type: object
                                          properties:
                                            key:
                                              type: string
                                              maxLength: 317
                                              pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                              description: The label to test.
                                            operator:
                                              type: string
                                              enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                                - Gt
                                                - Lt
                                              description: How the label relates to the values.
                                            values:
                                              description: The values to compare with.
                                              maxItems: 256
                                              type: array
                                              items:
                                                type: string
                                                maxLength: 63
                                                pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                          required:
                                            - key
                                            - operator
                                          x-kubernetes-validations:
                                            - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                              message: Exists and DoesNotExist take no values; every other operator needs some
                                            - rule: "!(self.operator in ['Gt', 'Lt']) || (has(self.values) && size(self.values) == 1 && self.values[0].matches('^[0-9]+$'))"
                                              message: Gt and Lt take one whole number
                                      matchFields:
                                        description: Requirements on metadata.name, which must all hold.
                                        maxItems: 64
                                        type: array
                                        items:
                                          type: object
                                          properties:
                                            key:
                                              type: string
                                              enum:
                                                - metadata.name
                                              description: The field to test.
                                            operator:
                                              type: string
                                              enum:
                                                - In
                                                - NotIn
                                              description: Whether the name is the value.
                                            values:
                                              minItems: 1
                                              maxItems: 1
                                              type: array
                                              items:
                                                type: string
                                                maxLength: 253
                                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                              description: One name.
                                          required:
                                            - key
                                            - operator
                                            - values
                                    description: The term.
                                required:
                                  - weight
                                  - preference
                        podAffinity:
                          description: As in a pod.
                          type: object
                          properties:
                            requiredDuringSchedulingIgnoredDuringExecution:
                              description: Terms that must all hold.
                              maxItems: 16
                              type: array
                              items:
                                type: object
                                properties:
                                  topologyKey:
                                    type: string
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                    description: The node label whose values are the domains.
                                  labelSelector:
                                    description: The other pods.
                                    type: object
                                    properties:
                                      matchLabels:
                                        description: Labels that must all be present.
                                        type: object
                                        additionalProperties:
                                          type: string
                                          maxLength: 63
                                          pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                      matchExpressions:
                                        description: Requirements that must all hold.
                                        maxItems: 64
                                        type: array
                                        items:
                                          type: object
                                          properties:
                                            key:
                                              type: string
                                              maxLength: 317
                                              pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                              description: The label to test.
                                            operator:
                                              type: string
                                              enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                              description: How the label relates to the values.
                                            values:
                                              description: The values to compare with.
                                              maxItems: 256
                                              type: array
                                              items:
                                                type: string
                                                maxLength: 63
                                                pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                          required:
                                            - key
                                            - operator
                                          x-kubernetes-validations:
                                            - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                              message: Exists and DoesNotExist take no values; every other operator needs some
                                  namespaces:
                                    description: "Their namespaces. Default: the copy's own."
                                    type: array
                                    items:
                                      type: string
                                      maxLength: 63
                                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  namespaceSelector:
                                    description: Their namespaces, by label.
                                    type: object
                                    properties:
                                      matchLabels:
                                        description: Labels that must all be present.
                                        type: object
                                        additionalProperties:
                                          type: string
                                          maxLength: 63
                                          pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                      matchExpressions:
                                        description: Requirements that must all hold.
                                        maxItems: 64
                                        type: array
                                        items:
                                          type: object
                                          properties:
                                            key:
                                              type: string
                                              maxLength: 317
                                              pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                              description: The label to test.
                                            operator:
                                              type: string
                                              enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                              description: How the label relates to the values.
                                            values:
                                              description: The values to compare with.
                                              maxItems: 256
                                              type: array
                                              items:
                                                type: string
                                                maxLength: 63
                                                pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                          required:
                                            - key
                                            - operator
                                          x-kubernetes-validations:
                                            - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                              message: Exists and DoesNotExist take no values; every other operator needs some
                                  matchLabelKeys:
                                    description: Labels whose values they must share with the pod.
                                    type: array
                                    items:
                                      type: string
                                      maxLength: 317
                                      pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                  mismatchLabelKeys:
                                    description: Labels whose values they must not share with the pod.
                                    type: array
                                    items:
                                      type: string
                                      maxLength: 317
                                      pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                required:
                                  - topologyKey
                            preferredDuringSchedulingIgnoredDuringExecution:
                              description: Preferences.
                              maxItems: 16
                              type: array
                              items:
                                type: object
                                properties:
                                  weight:
                                    type: integer
                                    minimum: 1
                                    maximum: 100
                                    description: How much this preference counts.
                                  podAffinityTerm:
                                    type: object
                                    properties:
                                      topologyKey:
                                        type: string
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                        description: The node label whose values are the domains.
                                      labelSelector:
                                        description: The other pods.
                                        type: object
                                        properties:
                                          matchLabels:
                                            description: Labels that must all be present.
                                            type: object
                                            additionalProperties:
                                              type: string
                                              maxLength: 63
                                              pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                          matchExpressions:
                                            description: Requirements that must all hold.
                                            maxItems: 64
                                            type: array
                                            items:
                                              type: object
                                              properties:
                                                key:
                                                  type: string
                                                  maxLength: 317
                                                  pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                                  description: The label to test.
                                                operator:
                                                  type: string
                                                  enum:
                                                    - In
                                                    - NotIn
                                                    - Exists
                                                    - DoesNotExist
                                                  description: How the label relates to the values.
                                                values:
                                                  description: The values to compare with.
                                                  maxItems: 256
                                                  type: array
                                                  items:
                                                    type: string
                                                    maxLength: 63
                                                    pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                              required:
                                                - key
                                                - operator
                                              x-kubernetes-validations:
                                                - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                                  message: Exists and DoesNotExist take no values; every other operator needs some
                                      namespaces:
                                        description: "Their namespaces. Default: the copy's own."
                                        type: array
                                        items:
                                          type: string
                                          maxLength: 63
                                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                      namespaceSelector:
                                        description: Their namespaces, by label.
                                        type: object
                                        properties:
                                          matchLabels:
                                            description: Labels that must all be present.
                                            type: object
                                            additionalProperties:
                                              type: string
                                              maxLength: 63
                                              pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                          matchExpressions:
                                            description: Requirements that must all hold.
                                            maxItems: 64
                                            type: array
                                            items:
                                              type: object
                                              properties:
                                                key:
                                                  type: string
                                                  maxLength: 317
                                                  pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                                  description: The label to test.
                                                operator:
                                                  type: string
                                                  enum:
                                                    - In
                                                    - NotIn
                                                    - Exists
                                                    - DoesNotExist
                                                  description: How the label relates to the values.
                                                values:
                                                  description: The values to compare with.
                                                  maxItems: 256
                                                  type: array
                                                  items:
                                                    type: string
                                                    maxLength: 63
                                                    pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                              required:
                                                - key
                                                - operator
                                              x-kubernetes-validations:
                                                - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                                  message: Exists and DoesNotExist take no values; every other operator needs some
                                      matchLabelKeys:
                                        description: Labels whose values they must share with the pod.
                                        type: array
                                        items:
                                          type: string
                                          maxLength: 317
                                          pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                      mismatchLabelKeys:
                                        description: Labels whose values they must not share with the pod.
                                        type: array
                                        items:
                                          type: string
                                          maxLength: 317
                                          pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                    required:
                                      - topologyKey
                                    description: The term.
                                required:
                                  - weight
                                  - podAffinityTerm
                        podAntiAffinity:
                          description: As in a pod.
                          type: object
                          properties:
                            requiredDuringSchedulingIgnoredDuringExecution:
                              description: Terms that must all hold.
                              maxItems: 16
                              type: array
                              items:
                                type: object
                                properties:
                                  topologyKey:
                                    type: string
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                    description: The node label whose values are the domains.
                                  labelSelector:
                                    description: The other pods.
                                    type: object
                                    properties:
                                      matchLabels:
                                        description: Labels that must all be present.
                                        type: object
                                        additionalProperties:
                                          type: string
                                          maxLength: 63
                                          pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                      matchExpressions:
                                        description: Requirements that must all hold.
                                        maxItems: 64
                                        type: array
                                        items:
                                          type: object
                                          properties:
                                            key:
                                              type: string
                                              maxLength: 317
                                              pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                              description: The label to test.
                                            operator:
                                              type: string
                                              enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                              description: How the label relates to the values.
                                            values:
                                              description: The values to compare with.
                                              maxItems: 256
                                              type: array
                                              items:
                                                type: string
                                                maxLength: 63
                                                pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                          required:
                                            - key
                                            - operator
                                          x-kubernetes-validations:
                                            - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                              message: Exists and DoesNotExist take no values; every other operator needs some
                                  namespaces:
                                    description: "Their namespaces. Default: the copy's own."
                                    type: array
                                    items:
                                      type: string
                                      maxLength: 63
                                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  namespaceSelector:
                                    description: Their namespaces, by label.
                                    type: object
                                    properties:
                                      matchLabels:
                                        description: Labels that must all be present.
                                        type: object
                                        additionalProperties:
                                          type: string
                                          maxLength: 63
                                          pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                      matchExpressions:
                                        description: Requirements that must all hold.
                                        maxItems: 64
                                        type: array
                                        items:
                                          type: object
                                          properties:
                                            key:
                                              type: string
                                              maxLength: 317
                                              pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                              description: The label to test.
                                            operator:
                                              type: string
                                              enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                              description: How the label relates to the values.
                                            values:
                                              description: The values to compare with.
                                              maxItems: 256
                                              type: array
                                              items:
                                                type: string
                                                maxLength: 63
                                                pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                          required:
                                            - key
                                            - operator
                                          x-kubernetes-validations:
                                            - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                              message: Exists and DoesNotExist take no values; every other operator needs some
                                  matchLabelKeys:
                                    description: Labels whose values they must share with the pod.
                                    type: array
                                    items:
                                      type: string
                                      maxLength: 317
                                      pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                  mismatchLabelKeys:
                                    description: Labels whose values they must not share with the pod.
                                    type: array
                                    items:
                                      type: string
                                      maxLength: 317
                                      pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                required:
                                  - topologyKey
                            preferredDuringSchedulingIgnoredDuringExecution:
                              description: Preferences.
                              maxItems: 16
                              type: array
                              items:
                                type: object
                                properties:
                                  weight:
                                    type: integer
                                    minimum: 1
                                    maximum: 100
                                    description: How much this preference counts.
                                  podAffinityTerm:
                                    type: object
                                    properties:
                                      topologyKey:
                                        type: string
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                        description: The node label whose values are the domains.
                                      labelSelector:
                                        description: The other pods.
                                        type: object
                                        properties:
                                          matchLabels:
                                            description: Labels that must all be present.
                                            type: object
                                            additionalProperties:
                                              type: string
                                              maxLength: 63
                                              pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                          matchExpressions:
                                            description: Requirements that must all hold.
                                            maxItems: 64
                                            type: array
                                            items:
                                              type: object
                                              properties:
                                                key:
                                                  type: string
                                                  maxLength: 317
                                                  pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                                  description: The label to test.
                                                operator:
                                                  type: string
                                                  enum:
                                                    - In
                                                    - NotIn
                                                    - Exists
                                                    - DoesNotExist
                                                  description: How the label relates to the values.
                                                values:
                                                  description: The values to compare with.
                                                  maxItems: 256
                                                  type: array
                                                  items:
                                                    type: string
                                                    maxLength: 63
                                                    pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                              required:
                                                - key
                                                - operator
                                              x-kubernetes-validations:
                                                - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                                  message: Exists and DoesNotExist take no values; every other operator needs some
                                      namespaces:
                                        description: "Their namespaces. Default: the copy's own."
                                        type: array
                                        items:
                                          type: string
                                          maxLength: 63
                                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                      namespaceSelector:
                                        description: Their namespaces, by label.
                                        type: object
                                        properties:
                                          matchLabels:
                                            description: Labels that must all be present.
                                            type: object
                                            additionalProperties:
                                              type: string
                                              maxLength: 63
                                              pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                          matchExpressions:
                                            description: Requirements that must all hold.
                                            maxItems: 64
                                            type: array
                                            items:
                                              type: object
                                              properties:
                                                key:
                                                  type: string
                                                  maxLength: 317
                                                  pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                                  description: The label to test.
                                                operator:
                                                  type: string
                                                  enum:
                                                    - In
                                                    - NotIn
                                                    - Exists
                                                    - DoesNotExist
                                                  description: How the label relates to the values.
                                                values:
                                                  description: The values to compare with.
                                                  maxItems: 256
                                                  type: array
                                                  items:
                                                    type: string
                                                    maxLength: 63
                                                    pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                              required:
                                                - key
                                                - operator
                                              x-kubernetes-validations:
                                                - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                                  message: Exists and DoesNotExist take no values; every other operator needs some
                                      matchLabelKeys:
                                        description: Labels whose values they must share with the pod.
                                        type: array
                                        items:
                                          type: string
                                          maxLength: 317
                                          pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                      mismatchLabelKeys:
                                        description: Labels whose values they must not share with the pod.
                                        type: array
                                        items:
                                          type: string
                                          maxLength: 317
                                          pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                    required:
                                      - topologyKey
                                    description: The term.
                                required:
                                  - weight
                                  - podAffinityTerm
                budget:
                  description: The most requests that this namespace runs remotely at once, such as cpu, memory, pods and storage.
                  type: object
                  additionalProperties:
                    anyOf:
                      - type: integer
                      - type: string
                    x-kubernetes-int-or-string: true
                    minimum: 0
                    maxLength: 64
                    pattern: ^\+?(\d+(\.\d*)?|\.\d+)([KMGTPE]i|[eE][+-]?\d{1,3}|[numkMGTPE])?$
                  maxProperties: 64
                  x-kubernetes-validations:
                    - rule: self.all(name, !name.startsWith('limits.') && !name.startsWith('count/'))
                      message: "a budget is on requests: use names such as cpu, memory and pods"
                volumeClaims:
                  description: Claims whose storage a remote reaches too. A pod with any other claim cannot travel, unless Spillway provisions it.
                  maxItems: 256
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        description: The claim at home.
                      remoteName:
                        description: "The claim in the remote namespace. Default: the same name."
                        type: string
                        maxLength: 253
                      cluster:
                        description: "The RemoteCluster that has it. Default: every remote."
                        type: string
                        maxLength: 253
                    required:
                      - name
                services:
                  description: Services of other namespaces that copies may call through a tunnel.
                  maxItems: 256
                  type: array
                  items:
                    type: object
                    properties:
                      namespace:
                        type: string
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        description: The Service's namespace.
                      name:
                        description: "The Service. Default: all of that namespace's."
                        type: string
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    required:
                      - namespace
                apiAccess:
                  default: None
                  description: "Home: a copy gets its home service account's API token, and talks to home."
                  type: string
                  enum:
                    - None
                    - Home
                tokenAudiences:
                  description: Other audiences that pods may project tokens for, such as a cloud's IAM.
                  maxItems: 64
                  type: array
                  items:
                    type: string
                    minLength: 1
              x-kubernetes-validations:
                - rule: self.namespaceMappingStrategy != 'SelectedName' || (has(self.remoteNamespaceName) && self.remoteNamespaceName != '')
                  message: SelectedName needs a remoteNamespaceName
                - rule: "(has(self.remoteNamespaceName) ? self.remoteNamespaceName : '') == (has(oldSelf.remoteNamespaceName) ? oldSelf.remoteNamespaceName : '')"
                  message: "remoteNamespaceName is immutable: delete the policy and create it again"
              description: Which pods may leave, and for where.
              default:
                podOffloadingStrategy: LocalAndRemote
                namespaceMappingStrategy: DefaultName
                preference: LocalFirst
                returnAfter: Never
                apiAccess: None
            status:
              type: object
              properties:
                remoteNamespaceName:
                  description: The namespace that holds the copies.
                  type: string
                clusters:
                  description: The selected remotes.
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        description: The RemoteCluster.
                      namespace:
                        type: string
                        description: The namespace over there. It is empty if another home namespace has the remote to itself.
                      prices:
                        description: The RemoteCluster's prices, which a tenant cannot read there.
                        type: object
                        additionalProperties:
                          anyOf:
                            - type: integer
                            - type: string
                          x-kubernetes-int-or-string: true
                          minimum: 0
                          maxLength: 64
                          pattern: ^\+?(\d+(\.\d*)?|\.\d+)([KMGTPE]i|[eE][+-]?\d{1,3}|[numkMGTPE])?$
                      problem:
                        description: "Why it takes no new pods just now: Cordoned, or the reason for which it is not Ready."
                        type: string
                    required:
                      - name
                      - namespace
                usage:
                  description: The requests of the namespace's unfinished pods that are on a remote, or on their way.
                  type: object
                  additionalProperties:
                    type: string
                shares:
                  description: Its share of each remote with Fair sharing that it uses or waits for, unless a ClusterOffloading is its team.
                  type: array
                  items:
                    type: object
                    properties:
                      cluster:
                        type: string
                        description: The RemoteCluster.
                      resource:
                        description: "The dominant resource: that of which the team uses the largest part."
                        type: string
                      percent:
                        type: number
                        description: That part, before it is divided by the weight.
                      isWaiting:
                        description: Some of its pods wait for room or for the budget there.
                        type: boolean
                    required:
                      - cluster
                      - percent
                holdings:
                  description: What Spillway has put on each remote for this namespace. For a remote that is down, it is as last seen.
                  type: array
                  items:
                    type: object
                    properties:
                      cluster:
                        type: string
                        description: The RemoteCluster.
                      kind:
                        type: string
                        description: Pod, Secret, Token, ConfigMap, Service, PersistentVolumeClaim, PodDisruptionBudget or NetworkPolicy.
                      count:
                        type: integer
                        description: How many of them are there.
                      names:
                        type: array
                        items:
                          type: string
                        description: Their names over there, as many as fit in 8,000 characters.
                    required:
                      - cluster
                      - kind
                      - count
                      - names
                returns:
                  description: The ReplicaSets whose last return is under way, or whose replacement did not get home.
                  type: array
                  items:
                    type: object
                    properties:
                      replicaSet:
                        type: string
                        description: The ReplicaSet's name.
                      uid:
                        type: string
                        description: The ReplicaSet's UID.
                      attempts:
                        type: integer
                        description: How many returns in a row have not been seen to end at home.
                      notBefore:
                        type: string
                        description: When another of its pods may be moved.
                    required:
                      - replicaSet
                      - uid
                      - attempts
                      - notBefore
                conditions:
                  description: "Ready: the namespace exists on every selected, reachable remote."
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: What the condition is about.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether it holds.
                      reason:
                        description: The cause, in one word.
                        type: string
                      message:
                        description: The cause, and what to do about it.
                        type: string
                      lastTransitionTime:
                        description: When the status last changed.
                        type: string
                      observedGeneration:
                        description: The generation of the spec that this describes.
                        type: integer
                    required:
                      - type
                      - status
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
              description: What Spillway observes.
          x-kubernetes-validations:
            - rule: self.metadata.name == 'offloading'
              message: the policy must be named "offloading"
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: remoteclusters.spillway.dev
spec:
  group: spillway.dev
  scope: Cluster
  names:
    kind: RemoteCluster
    listKind: RemoteClusterList
    singular: remotecluster
    plural: remoteclusters
    shortNames:
      - remote
    categories:
      - spillway
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: ID
          type: string
          jsonPath: .status.clusterId
          priority: 1
        - name: Pods
          type: string
          jsonPath: .status.usage.pods
        - name: CPU
          type: string
          jsonPath: .status.usage.cpu
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: A cluster that may run pods of this one. Its labels are the cluster labels that policies select on.
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                kubeconfigSecretRef:
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      description: The Secret's name.
                    key:
                      default: kubeconfig
                      description: The key that holds the kubeconfig.
                      type: string
                      minLength: 1
                  required:
                    - name
                  description: The Secret, in Spillway's namespace, that holds the credential for this cluster.
                namespace:
                  description: Set when the credential covers this one remote namespace only. Immutable.
                  type: string
                  maxLength: 63
                  pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$
                namespaceSelector:
                  description: "The home namespaces that may use this cluster. Default: all."
                  type: object
                  properties:
                    matchLabels:
                      description: Labels that must all be present.
                      type: object
                      additionalProperties:
                        type: string
                        maxLength: 63
                        pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                    matchExpressions:
                      description: Requirements that must all hold.
                      maxItems: 64
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                            maxLength: 317
                            pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                            description: The label to test.
                          operator:
                            type: string
                            enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                            description: How the label relates to the values.
                          values:
                            description: The values to compare with.
                            maxItems: 256
                            type: array
                            items:
                              type: string
                              maxLength: 63
                              pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                        required:
                          - key
                          - operator
                        x-kubernetes-validations:
                          - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                            message: Exists and DoesNotExist take no values; every other operator needs some
                nodeSelector:
                  description: "The remote nodes that Spillway may use. Default: all."
                  type: object
                  additionalProperties:
                    type: string
                    maxLength: 63
                    pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                taints:
                  description: Put on the virtual node, so that only pods which tolerate them come here.
                  maxItems: 64
                  type: array
                  items:
                    type: object
                    properties:
                      key:
                        type: string
                        maxLength: 317
                        pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                        description: The taint's key.
                      value:
                        description: The taint's value.
                        type: string
                        maxLength: 63
                        pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                      effect:
                        type: string
                        enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                        description: What becomes of pods that do not tolerate it.
                    required:
                      - key
                      - effect
                budget:
                  description: The most requests that Spillway runs here at once, such as cpu, memory, pods and storage.
                  type: object
                  additionalProperties:
                    anyOf:
                      - type: integer
                      - type: string
                    x-kubernetes-int-or-string: true
                    minimum: 0
                    maxLength: 64
                    pattern: ^\+?(\d+(\.\d*)?|\.\d+)([KMGTPE]i|[eE][+-]?\d{1,3}|[numkMGTPE])?$
                  maxProperties: 64
                  x-kubernetes-validations:
                    - rule: self.all(name, !name.startsWith('limits.') && !name.startsWith('count/'))
                      message: "a budget is on requests: use names such as cpu, memory and pods"
                podDefaults:
                  description: Shapes every copy sent here.
                  type: object
                  properties:
                    tolerations:
                      description: Added to the copy's tolerations.
                      maxItems: 64
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            description: The taint's key. Empty, with Exists, matches every taint.
                            type: string
                            maxLength: 317
                          operator:
                            description: Equal, the default, also compares the value.
                            type: string
                            enum:
                              - Equal
                              - Exists
                          value:
                            description: The taint's value.
                            type: string
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                          effect:
                            description: Empty matches every effect.
                            type: string
                            enum:
                              - ""
                              - NoSchedule
                              - PreferNoSchedule
                              - NoExecute
                          tolerationSeconds:
                            description: For how long a NoExecute taint is tolerated.
                            type: integer
                    affinity:
                      description: The copy's affinity. A pod's own replaces the policy's, which replaces the RemoteCluster's.
                      type: object
                      properties:
                        nodeAffinity:
                          description: As in a pod.
                          type: object
                          properties:
                            requiredDuringSchedulingIgnoredDuringExecution:
                              description: What the node must meet.
                              type: object
                              properties:
                                nodeSelectorTerms:
                                  minItems: 1
                                  maxItems: 16
                                  type: array
                                  items:
                                    type: object
                                    properties:
                                      matchExpressions:
                                        description: Requirements on labels, which must all hold.
                                        maxItems: 64
                                        type: array
                                        items:
                                          type: object
                                          properties:
                                            key:
                                              type: string
                                              maxLength: 317
                                              pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                              description: The label to test.
                                            operator:
                                              type: string
                                              enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                                - Gt
                                                - Lt
                                              description: How the label relates to the values.
                                            values:
                                              description: The values to compare with.
                                              maxItems: 256
                                              type: array
                                              items:
                                                type: string
                                                maxLength: 63
                                                pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                          required:
                                            - key
                                            - operator
                                          x-kubernetes-validations:
                                            - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                              message: Exists and DoesNotExist take no values; every other operator needs some
                                            - rule: "!(self.operator in ['Gt', 'Lt']) || (has(self.values) && size(self.values) == 1 && self.values[0].matches('^[0-9]+$'))"
                                              message: Gt and Lt take one whole number
                                      matchFields:
                                        description: Requirements on metadata.name, which must all hold.
                                        maxItems: 64
                                        type: array
                                        items:
                                          type: object
                                          properties:
                                            key:
                                              type: string
                                              enum:
                                                - metadata.name
                                              description: The field to test.
                                            operator:
                                              type: string
                                              enum:
                                                - In
                                                - NotIn
                                              description: Whether the name is the value.
                                            values:
                                              minItems: 1
                                              maxItems: 1
                                              type: array
                                              items:
                                                type: string
                                                maxLength: 253
                                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                              description: One name.
                                          required:
                                            - key
                                            - operator
                                            - values
                                  description: Terms, of which one must hold.
                              required:
                                - nodeSelectorTerms
                            preferredDuringSchedulingIgnoredDuringExecution:
                              description: Preferences.
                              maxItems: 16
                              type: array
                              items:
                                type: object
                                properties:
                                  weight:
                                    type: integer
                                    minimum: 1
                                    maximum: 100
                                    description: How much this preference counts.
                                  preference:
                                    type: object
                                    properties:
                                      matchExpressions:
                                        description: Requirements on labels, which must all hold.
                                        maxItems: 64
                                        type: array
                                        items:
                                          type: object
                                          properties:
                                            key:
                                              type: string
                                              maxLength: 317
                                              pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                              description: The label to test.
                                            operator:
                                              type: string
                                              enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                                - Gt
                                                - Lt
                                              description: How the label relates to the values.
                                            values:
                                              description: The values to compare with.
                                              maxItems: 256
                                              type: array
                                              items:
                                                type: string
                                                maxLength: 63
                                                pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                          required:
                                            - key
                                            - operator
                                          x-kubernetes-validations:
                                            - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                              message: Exists and DoesNotExist take no values; every other operator needs some
                                            - rule: "!(self.operator in ['Gt', 'Lt']) || (has(self.values) && size(self.values) == 1 && self.values[0].matches('^[0-9]+$'))"
                                              message: Gt and Lt take one whole number
                                      matchFields:
                                        description: Requirements on metadata.name, which must all hold.
                                        maxItems: 64
                                        type: array
                                        items:
                                          type: object
                                          properties:
                                            key:
                                              type: string
                                              enum:
                                                - metadata.name
                                              description: The field to test.
                                            operator:
                                              type: string
                                              enum:
                                                - In
                                                - NotIn
                                              description: Whether the name is the value.
                                            values:
                                              minItems: 1
                                              maxItems: 1
                                              type: array
                                              items:
                                                type: string
                                                maxLength: 253
                                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                              description: One name.
                                          required:
                                            - key
                                            - operator
                                            - values
                                    description: The term.
                                required:
                                  - weight
                                  - preference
                        podAffinity:
                          description: As in a pod.
                          type: object
                          properties:
                            requiredDuringSchedulingIgnoredDuringExecution:
                              description: Terms that must all hold.
                              maxItems: 16
                              type: array
                              items:
                                type: object
                                properties:
                                  topologyKey:
                                    type: string
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                    description: The node label whose values are the domains.
                                  labelSelector:
                                    description: The other pods.
                                    type: object
                                    properties:
                                      matchLabels:
                                        description: Labels that must all be present.
                                        type: object
                                        additionalProperties:
                                          type: string
                                          maxLength: 63
                                          pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                      matchExpressions:
                                        description: Requirements that must all hold.
                                        maxItems: 64
                                        type: array
                                        items:
                                          type: object
                                          properties:
                                            key:
                                              type: string
                                              maxLength: 317
                                              pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                              description: The label to test.
                                            operator:
                                              type: string
                                              enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                              description: How the label relates to the values.
                                            values:
                                              description: The values to compare with.
                                              maxItems: 256
                                              type: array
                                              items:
                                                type: string
                                                maxLength: 63
                                                pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                          required:
                                            - key
                                            - operator
                                          x-kubernetes-validations:
                                            - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                              message: Exists and DoesNotExist take no values; every other operator needs some
                                  namespaces:
                                    description: "Their namespaces. Default: the copy's own."
                                    type: array
                                    items:
                                      type: string
                                      maxLength: 63
                                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  namespaceSelector:
                                    description: Their namespaces, by label.
                                    type: object
                                    properties:
                                      matchLabels:
                                        description: Labels that must all be present.
                                        type: object
                                        additionalProperties:
                                          type: string
                                          maxLength: 63
                                          pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                      matchExpressions:
                                        description: Requirements that must all hold.
                                        maxItems: 64
                                        type: array
                                        items:
                                          type: object
                                          properties:
                                            key:
                                              type: string
                                              maxLength: 317
                                              pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                              description: The label to test.
                                            operator:
                                              type: string
                                              enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                              description: How the label relates to the values.
                                            values:
                                              description: The values to compare with.
                                              maxItems: 256
                                              type: array
                                              items:
                                                type: string
                                                maxLength: 63
                                                pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                          required:
                                            - key
                                            - operator
                                          x-kubernetes-validations:
                                            - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                              message: Exists and DoesNotExist take no values; every other operator needs some
                                  matchLabelKeys:
                                    description: Labels whose values they must share with the pod.
                                    type: array
                                    items:
                                      type: string
                                      maxLength: 317
                                      pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                  mismatchLabelKeys:
                                    description: Labels whose values they must not share with the pod.
                                    type: array
                                    items:
                                      type: string
                                      maxLength: 317
                                      pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                required:
                                  - topologyKey
                            preferredDuringSchedulingIgnoredDuringExecution:
                              description: Preferences.
                              maxItems: 16
                              type: array
                              items:
                                type: object
                                properties:
                                  weight:
                                    type: integer
                                    minimum: 1
                                    maximum: 100
                                    description: How much this preference counts.
                                  podAffinityTerm:
                                    type: object
                                    properties:
                                      topologyKey:
                                        type: string
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                        description: The node label whose values are the domains.
                                      labelSelector:
                                        description: The other pods.
                                        type: object
                                        properties:
                                          matchLabels:
                                            description: Labels that must all be present.
                                            type: object
                                            additionalProperties:
                                              type: string
                                              maxLength: 63
                                              pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                          matchExpressions:
                                            description: Requirements that must all hold.
                                            maxItems: 64
                                            type: array
                                            items:
                                              type: object
                                              properties:
                                                key:
                                                  type: string
                                                  maxLength: 317
                                                  pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                                  description: The label to test.
                                                operator:
                                                  type: string
                                                  enum:
                                                    - In
                                                    - NotIn
                                                    - Exists
                                                    - DoesNotExist
                                                  description: How the label relates to the values.
                                                values:
                                                  description: The values to compare with.
                                                  maxItems: 256
                                                  type: array
                                                  items:
                                                    type: string
                                                    maxLength: 63
                                                    pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                              required:
                                                - key
                                                - operator
                                              x-kubernetes-validations:
                                                - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                                  message: Exists and DoesNotExist take no values; every other operator needs some
                                      namespaces:
                                        description: "Their namespaces. Default: the copy's own."
                                        type: array
                                        items:
                                          type: string
                                          maxLength: 63
                                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                      namespaceSelector:
                                        description: Their namespaces, by label.
                                        type: object
                                        properties:
                                          matchLabels:
                                            description: Labels that must all be present.
                                            type: object
                                            additionalProperties:
                                              type: string
                                              maxLength: 63
                                              pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                          matchExpressions:
                                            description: Requirements that must all hold.
                                            maxItems: 64
                                            type: array
                                            items:
                                              type: object
                                              properties:
                                                key:
                                                  type: string
                                                  maxLength: 317
                                                  pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                                  description: The label to test.
                                                operator:
                                                  type: string
                                                  enum:
                                                    - In
                                                    - NotIn
                                                    - Exists
                                                    - DoesNotExist
                                                  description: How the label relates to the values.
                                                values:
                                                  description: The values to compare with.
                                                  maxItems: 256
                                                  type: array
                                                  items:
                                                    type: string
                                                    maxLength: 63
                                                    pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                              required:
                                                - key
                                                - operator
                                              x-kubernetes-validations:
                                                - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                                  message: Exists and DoesNotExist take no values; every other operator needs some
                                      matchLabelKeys:
                                        description: Labels whose values they must share with the pod.
                                        type: array
                                        items:
                                          type: string
                                          maxLength: 317
                                          pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                      mismatchLabelKeys:
                                        description: Labels whose values they must not share with the pod.
                                        type: array
                                        items:
                                          type: string
                                          maxLength: 317
                                          pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                    required:
                                      - topologyKey
                                    description: The term.
                                required:
                                  - weight
                                  - podAffinityTerm
                        podAntiAffinity:
                          description: As in a pod.
                          type: object
                          properties:
                            requiredDuringSchedulingIgnoredDuringExecution:
                              description: Terms that must all hold.
                              maxItems: 16
                              type: array
                              items:
                                type: object
                                properties:
                                  topologyKey:
                                    type: string
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                    description: The node label whose values are the domains.
                                  labelSelector:
                                    description: The other pods.
                                    type: object
                                    properties:
                                      matchLabels:
                                        description: Labels that must all be present.
                                        type: object
                                        additionalProperties:
                                          type: string
                                          maxLength: 63
                                          pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                      matchExpressions:
                                        description: Requirements that must all hold.
                                        maxItems: 64
                                        type: array
                                        items:
                                          type: object
                                          properties:
                                            key:
                                              type: string
                                              maxLength: 317
                                              pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                              description: The label to test.
                                            operator:
                                              type: string
                                              enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                              description: How the label relates to the values.
                                            values:
                                              description: The values to compare with.
                                              maxItems: 256
                                              type: array
                                              items:
                                                type: string
                                                maxLength: 63
                                                pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                          required:
                                            - key
                                            - operator
                                          x-kubernetes-validations:
                                            - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                              message: Exists and DoesNotExist take no values; every other operator needs some
                                  namespaces:
                                    description: "Their namespaces. Default: the copy's own."
                                    type: array
                                    items:
                                      type: string
                                      maxLength: 63
                                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  namespaceSelector:
                                    description: Their namespaces, by label.
                                    type: object
                                    properties:
                                      matchLabels:
                                        description: Labels that must all be present.
                                        type: object
                                        additionalProperties:
                                          type: string
                                          maxLength: 63
                                          pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                      matchExpressions:
                                        description: Requirements that must all hold.
                                        maxItems: 64
                                        type: array
                                        items:
                                          type: object
                                          properties:
                                            key:
                                              type: string
                                              maxLength: 317
                                              pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                              description: The label to test.
                                            operator:
                                              type: string
                                              enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                              description: How the label relates to the values.
                                            values:
                                              description: The values to compare with.
                                              maxItems: 256
                                              type: array
                                              items:
                                                type: string
                                                maxLength: 63
                                                pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                          required:
                                            - key
                                            - operator
                                          x-kubernetes-validations:
                                            - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                              message: Exists and DoesNotExist take no values; every other operator needs some
                                  matchLabelKeys:
                                    description: Labels whose values they must share with the pod.
                                    type: array
                                    items:
                                      type: string
                                      maxLength: 317
                                      pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                  mismatchLabelKeys:
                                    description: Labels whose values they must not share with the pod.
                                    type: array
                                    items:
                                      type: string
                                      maxLength: 317
                                      pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                required:
                                  - topologyKey
                            preferredDuringSchedulingIgnoredDuringExecution:
                              description: Preferences.
                              maxItems: 16
                              type: array
                              items:
                                type: object
                                properties:
                                  weight:
                                    type: integer
                                    minimum: 1
                                    maximum: 100
                                    description: How much this preference counts.
                                  podAffinityTerm:
                                    type: object
                                    properties:
                                      topologyKey:
                                        type: string
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                        description: The node label whose values are the domains.
                                      labelSelector:
                                        description: The other pods.
                                        type: object
                                        properties:
                                          matchLabels:
                                            description: Labels that must all be present.
                                            type: object
                                            additionalProperties:
                                              type: string
                                              maxLength: 63
                                              pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                          matchExpressions:
                                            description: Requirements that must all hold.
                                            maxItems: 64
                                            type: array
                                            items:
                                              type: object
                                              properties:
                                                key:
                                                  type: string
                                                  maxLength: 317
                                                  pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                                  description: The label to test.
                                                operator:
                                                  type: string
                                                  enum:
                                                    - In
                                                    - NotIn
                                                    - Exists
                                                    - DoesNotExist
                                                  description: How the label relates to the values.
                                                values:
                                                  description: The values to compare with.
                                                  maxItems: 256
                                                  type: array
                                                  items:
                                                    type: string
                                                    maxLength: 63
                                                    pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                              required:
                                                - key
                                                - operator
                                              x-kubernetes-validations:
                                                - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                                  message: Exists and DoesNotExist take no values; every other operator needs some
                                      namespaces:
                                        description: "Their namespaces. Default: the copy's own."
                                        type: array
                                        items:
                                          type: string
                                          maxLength: 63
                                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                      namespaceSelector:
                                        description: Their namespaces, by label.
                                        type: object
                                        properties:
                                          matchLabels:
                                            description: Labels that must all be present.
                                            type: object
                                            additionalProperties:
                                              type: string
                                              maxLength: 63
                                              pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                          matchExpressions:
                                            description: Requirements that must all hold.
                                            maxItems: 64
                                            type: array
                                            items:
                                              type: object
                                              properties:
                                                key:
                                                  type: string
                                                  maxLength: 317
                                                  pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                                  description: The label to test.
                                                operator:
                                                  type: string
                                                  enum:
                                                    - In
                                                    - NotIn
                                                    - Exists
                                                    - DoesNotExist
                                                  description: How the label relates to the values.
                                                values:
                                                  description: The values to compare with.
                                                  maxItems: 256
                                                  type: array
                                                  items:
                                                    type: string
                                                    maxLength: 63
                                                    pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                                              required:
                                                - key
                                                - operator
                                              x-kubernetes-validations:
                                                - rule: (self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)
                                                  message: Exists and DoesNotExist take no values; every other operator needs some
                                      matchLabelKeys:
                                        description: Labels whose values they must share with the pod.
                                        type: array
                                        items:
                                          type: string
                                          maxLength: 317
                                          pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                      mismatchLabelKeys:
                                        description: Labels whose values they must not share with the pod.
                                        type: array
                                        items:
                                          type: string
                                          maxLength: 317
                                          pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                                    required:
                                      - topologyKey
                                    description: The term.
                                required:
                                  - weight
                                  - podAffinityTerm
                    priorityClassName:
                      description: The remote PriorityClass of every copy.
                      type: string
                      maxLength: 253
                    runtimeClassName:
                      description: The remote RuntimeClass of a copy whose pod has none of its own.
                      type: string
                      maxLength: 253
                network:
                  default: Isolated
                  description: "Routed: pod IPs are reachable both ways. Tunnel: Spillway carries Services' traffic through the remote's API server."
                  type: string
                  enum:
                    - Isolated
                    - Routed
                    - Tunnel
                tunnel:
                  description: The settings of the network Tunnel.
                  type: object
                  properties:
                    image:
                      description: "The relay's image. Default: Spillway's own."
                      type: string
                      maxLength: 512
                    bytesPerSecond:
                      description: "The most that the tunnel carries each way, for the whole remote. 0 lifts the limit. Default: 50Mi."
                      anyOf:
                        - type: integer
                        - type: string
                      x-kubernetes-int-or-string: true
                      minimum: 0
                      maxLength: 64
                    resources:
                      description: "Each relay's resources. Default: it requests 10m of CPU and 64Mi."
                      type: object
                      properties:
                        requests:
                          description: As in a container.
                          type: object
                          additionalProperties:
                            anyOf:
                              - type: integer
                              - type: string
                            x-kubernetes-int-or-string: true
                            minimum: 0
                            maxLength: 64
                            pattern: ^\+?(\d+(\.\d*)?|\.\d+)([KMGTPE]i|[eE][+-]?\d{1,3}|[numkMGTPE])?$
                        limits:
                          description: As in a container.
                          type: object
                          additionalProperties:
                            anyOf:
                              - type: integer
                              - type: string
                            x-kubernetes-int-or-string: true
                            minimum: 0
                            maxLength: 64
                            pattern: ^\+?(\d+(\.\d*)?|\.\d+)([KMGTPE]i|[eE][+-]?\d{1,3}|[numkMGTPE])?$
                cost:
                  default: 1
                  description: The relative price of running a pod here. Lower wins.
                  type: number
                  minimum: 0
                prices:
                  description: The hourly price of one core, one GiB or one device, as a decimal string or an integer. A resource without one is free.
                  type: object
                  additionalProperties:
                    anyOf:
                      - type: integer
                      - type: string
                    x-kubernetes-int-or-string: true
                    minimum: 0
                    maxLength: 32
                    pattern: ^(\d{1,12}(\.\d{1,12})?|\.\d{1,12})$
                  maxProperties: 64
                  x-kubernetes-validations:
                    - rule: self.all(name, !name.startsWith('requests.') && !name.startsWith('limits.') && !name.startsWith('count/'))
                      message: "a price is on a resource that pods request: use names such as cpu, memory and nvidia.com/gpu"
                preemption:
                  default: Never
                  description: "LowerPriority: a pod or gang that fits nowhere may evict this home's pods of lower priority here."
                  type: string
                  enum:
                    - Never
                    - LowerPriority
                sharing:
                  default: FirstCome
                  description: "Who gets room and budget first among waiting pods of equal priority: the oldest pod, or the team with the lowest share."
                  type: string
                  enum:
                    - FirstCome
                    - Fair
                nodeTemplates:
                  description: Nodes that the remote's autoscaler can add.
                  maxItems: 64
                  type: array
                  items:
                    type: object
                    properties:
                      labels:
                        description: The new node's labels. A label may list several values. Real nodes with these labels count towards maxNodes.
                        type: object
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                      taints:
                        description: The new node's taints.
                        maxItems: 64
                        type: array
                        items:
                          type: object
                          properties:
                            key:
                              type: string
                              maxLength: 317
                              pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                              description: The taint's key.
                            value:
                              description: The taint's value.
                              type: string
                              maxLength: 63
                              pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                            effect:
                              type: string
                              enum:
                                - NoSchedule
                                - PreferNoSchedule
                                - NoExecute
                              description: What becomes of pods that do not tolerate it.
                          required:
                            - key
                            - effect
                      allocatable:
                        default: {}
                        description: What is left for pods on the new node, once its DaemonSets run. Pods default to 110.
                        type: object
                        additionalProperties:
                          anyOf:
                            - type: integer
                            - type: string
                          x-kubernetes-int-or-string: true
                          minimum: 0
                          maxLength: 64
                          pattern: ^\+?(\d+(\.\d*)?|\.\d+)([KMGTPE]i|[eE][+-]?\d{1,3}|[numkMGTPE])?$
                      devices:
                        description: The devices that the new node's ResourceSlices will list.
                        maxItems: 16
                        type: array
                        items:
                          type: object
                          properties:
                            driver:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              description: The name of their DRA driver.
                            count:
                              default: 1
                              description: How many such devices the node has.
                              type: integer
                              minimum: 1
                              maximum: 128
                            attributes:
                              description: As in a ResourceSlice.
                              type: object
                              additionalProperties:
                                type: object
                                properties:
                                  int:
                                    description: A whole number.
                                    type: integer
                                  bool:
                                    description: True or false.
                                    type: boolean
                                  string:
                                    description: Any text.
                                    type: string
                                    maxLength: 64
                                  version:
                                    description: A semantic version.
                                    type: string
                                    maxLength: 64
                            capacity:
                              description: As in a ResourceSlice.
                              type: object
                              additionalProperties:
                                type: object
                                properties:
                                  value:
                                    anyOf:
                                      - type: integer
                                      - type: string
                                    x-kubernetes-int-or-string: true
                                    minimum: 0
                                    maxLength: 64
                                    description: The amount.
                                    pattern: ^\+?(\d+(\.\d*)?|\.\d+)([KMGTPE]i|[eE][+-]?\d{1,3}|[numkMGTPE])?$
                                required:
                                  - value
                          required:
                            - driver
                      maxNodes:
                        default: 10
                        description: The most nodes that the pool can have.
                        type: integer
                        minimum: 0
                        maximum: 100000
                pendingTimeout:
                  default: 15m
                  description: How long a copy may stay unscheduled before it is withdrawn, unless that would fail its Job.
                  type: string
                  maxLength: 32
                  pattern: ^(\d+(\.\d+)?(ms|s|m|h))+$
                unreadyAfter:
                  default: 40s
                  description: How long the remote may be unreachable before its pods read not Ready and leave their Services, or Never. On a Routed network, a Service's last ready endpoints stay.
                  type: string
                  maxLength: 32
                  pattern: ^Never$|^(\d+(\.\d+)?(ms|s|m|h))+$
                failoverAfter:
                  default: 5m
                  description: How long the remote may be unreachable before its ReplicaSet pods are evicted, each once its replacement has room elsewhere, or Never.
                  type: string
                  maxLength: 32
                  pattern: ^Never$|^(\d+(\.\d+)?(ms|s|m|h))+$
                homeApiServer:
                  description: Home's API server as pods over there reach it, for apiAccess.
                  type: string
                  maxLength: 2048
                  pattern: ^(https:\/\/([-A-Za-z0-9.]+|\[[0-9A-Fa-f:]+\])(:\d{1,5})?\/?)?$
                providerID:
                  description: The virtual node's providerID, for an autoscaler that needs one on every node. Immutable once set.
                  type: string
                  maxLength: 253
                podSecurity:
                  default: Baseline
                  description: The Pod Security Standard that a pod must meet to be sent here.
                  type: string
                  enum:
                    - Baseline
                    - Privileged
              required:
                - kubeconfigSecretRef
              x-kubernetes-validations:
                - rule: "(has(self.__namespace__) ? self.__namespace__ : '') == (has(oldSelf.__namespace__) ? oldSelf.__namespace__ : '')"
                  message: "namespace is immutable: remove the remote and add it again"
                - rule: "!has(oldSelf.providerID) || oldSelf.providerID == '' || (has(self.providerID) && self.providerID == oldSelf.providerID)"
                  message: "providerID cannot change once it is set, since a Node's cannot: remove the remote and add it again"
              description: How to reach the cluster, and what may run there.
            status:
              type: object
              properties:
                clusterId:
                  description: The identity of the cluster that the credential first led to.
                  type: string
                usage:
                  description: The requests of the unfinished pods that are here, or on their way.
                  type: object
                  additionalProperties:
                    type: string
                free:
                  description: What is free on the nodes that a pod with no tolerations could be sent to. Unset if unknown.
                  type: object
                  additionalProperties:
                    type: string
                largestPods:
                  description: "The largest requests that one such node still has room for: by CPU, by memory and by each device."
                  type: array
                  items:
                    type: object
                    additionalProperties:
                      type: string
                devices:
                  description: What the remote offers through dynamic resource allocation.
                  type: object
                  properties:
                    classes:
                      description: The devices of each class, on the uncordoned nodes that Spillway may use.
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            description: The DeviceClass.
                          free:
                            type: integer
                            description: Those that are neither allocated nor reserved.
                          total:
                            type: integer
                            description: All that the class selects.
                        required:
                          - name
                          - free
                          - total
                    problem:
                      description: Why pods with ResourceClaims cannot be sent here.
                      type: string
                avoided:
                  description: Kinds of pod that are kept away, since one was not scheduled in time.
                  type: array
                  items:
                    type: object
                    properties:
                      shape:
                        type: string
                        description: A hash of the namespace, requests and node constraints of the pods to keep away.
                      pod:
                        type: string
                        description: The pod whose copy was withdrawn.
                      scope:
                        type: string
                        enum:
                          - ScaleUp
                          - All
                        description: "ScaleUp: such pods may still use a real node that fits. All: none is sent."
                      until:
                        type: string
                        description: When such pods are tried again.
                    required:
                      - shape
                      - pod
                      - scope
                      - until
                missingRights:
                  description: The resources that the credential may not read, and privileged pods if it may not create them. What needs them is off until "remote add" is run again.
                  type: array
                  items:
                    type: string
                inheritedNamespaces:
                  description: The namespaces there that were taken over from an earlier home and keep their names, by home namespace.
                  type: object
                  additionalProperties:
                    type: string
                unownedClaims:
                  description: The home claims, as namespace/name, whose data lies there with no volume. A new claim of such a name waits.
                  type: array
                  items:
                    type: string
                tunnel:
                  description: It is set while the network is Tunnel.
                  type: object
                  properties:
                    checkedRelay:
                      description: A digest of the image and settings with which a relay last started and answered.
                      type: string
                    down:
                      description: The first few namespaces whose relays do not work.
                      type: array
                      items:
                        type: object
                        properties:
                          namespace:
                            type: string
                            description: The home namespace.
                          message:
                            type: string
                            description: Why its relay does not work.
                        required:
                          - namespace
                          - message
                    opened:
                      description: What is open to each namespace that has a relay. If its policy is deleted, its running pods keep this.
                      type: array
                      items:
                        type: object
                        properties:
                          namespace:
                            type: string
                            description: The home namespace.
                          services:
                            maxItems: 256
                            type: array
                            items:
                              type: object
                              properties:
                                namespace:
                                  type: string
                                  maxLength: 63
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  description: The Service's namespace.
                                name:
                                  description: "The Service. Default: all of that namespace's."
                                  type: string
                                  maxLength: 63
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                              required:
                                - namespace
                            description: Its policy's services.
                        required:
                          - namespace
                          - services
                conditions:
                  description: Ready is False with the reason Unreachable, Unauthorized, WrongCluster or ReplyTooLarge. TunnelReady says whether relays start and answer. Removing says what a deletion waits for.
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: What the condition is about.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether it holds.
                      reason:
                        description: The cause, in one word.
                        type: string
                      message:
                        description: The cause, and what to do about it.
                        type: string
                      lastTransitionTime:
                        description: When the status last changed.
                        type: string
                      observedGeneration:
                        description: The generation of the spec that this describes.
                        type: integer
                    required:
                      - type
                      - status
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
              description: What Spillway observes.
          x-kubernetes-validations:
            - rule: size(self.metadata.name) <= 54
              message: the name must be at most 54 characters, as it becomes part of a label value
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: spillway
  namespace: "spillway-system"
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/version: "0.3.0"
spec:
  podSelector:
    matchExpressions:
      - { key: app.kubernetes.io/name, operator: In, values: [spillway, spillway-gateway] }
  policyTypes: [Ingress]
  ingress:
    # Every other port stays open: the API server and home's scheduler call from addresses that no selector can name.
    - ports:
        - { port: 1, endPort: 8079 }
        - { port: 8081, endPort: 65535 }
    # These are for a network plugin that ignores endPort: the webhook, the extender, and one for each remote.
    - ports:
        - { port: 9443 }
        - { port: 8888 }
        - { port: 10250 }
        - { port: 10251 }
        - { port: 10252 }
        - { port: 10253 }
        - { port: 10254 }
        - { port: 10255 }
        - { port: 10256 }
        - { port: 10257 }
        - { port: 10258 }
        - { port: 10259 }
        - { port: 10260 }
        - { port: 10261 }
        - { port: 10262 }
        - { port: 10263 }
        - { port: 10264 }
        - { port: 10265 }
        - { port: 10266 }
        - { port: 10267 }
        - { port: 10268 }
        - { port: 10269 }
        - { port: 10270 }
        - { port: 10271 }
        - { port: 10272 }
        - { port: 10273 }
        - { port: 10274 }
        - { port: 10275 }
        - { port: 10276 }
        - { port: 10277 }
        - { port: 10278 }
        - { port: 10279 }
        - { port: 10280 }
        - { port: 10281 }
    # A node's own probes are always let through.
    - ports:
        - { port: 8080 }
      from:
        - namespaceSelector:
            matchExpressions:
              - { key: spillway.dev/offloading, operator: DoesNotExist }
---
# Outside kube-system, GKE admits a pod of a system PriorityClass only if a quota in its namespace covers that class.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: spillway-critical-pods
  namespace: "spillway-system"
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/version: "0.3.0"
spec:
  # The limit is out of reach, so that it never blocks a rollout, or other critical pods that share the namespace.
  hard: { pods: 1M }
  scopeSelector:
    matchExpressions:
      - { scopeName: PriorityClass, operator: In, values: ["system-cluster-critical"] }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: spillway
  namespace: "spillway-system"
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/version: "0.3.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: spillway
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: spillway-gateway
  namespace: "spillway-system"
  labels:
    app.kubernetes.io/name: spillway-gateway
    app.kubernetes.io/version: "0.3.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: spillway-gateway
---
# A gateway reads what a relay sends, so it may change nothing but Leases and events.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: spillway-gateway
  namespace: "spillway-system"
  labels:
    app.kubernetes.io/name: spillway-gateway
    app.kubernetes.io/version: "0.3.0"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: spillway
  namespace: "spillway-system"
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/version: "0.3.0"
---
# Spillway fills it. An upgrade leaves alone the fields that are not named here.
apiVersion: v1
kind: Secret
metadata:
  name: spillway-webhook-ca
  namespace: "spillway-system"
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/version: "0.3.0"
type: Opaque
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: spillway-scheduler
  namespace: "spillway-system"
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/version: "0.3.0"
data:
  config.yaml: |
    apiVersion: kubescheduler.config.k8s.io/v1
    kind: KubeSchedulerConfiguration
    clientConnection: { qps: 200, burst: 400 }
    leaderElection: { leaderElect: true, resourceNamespace: "spillway-system", resourceName: spillway-scheduler }
    # Below 100, a large cluster's scheduler may never look at the virtual nodes.
    percentageOfNodesToScore: 100
    podMaxBackoffSeconds: 3
    profiles:
      # Remote-only pods. These plugins would test them against a virtual node, where the extender tests the real nodes.
      - schedulerName: spillway-scheduler-remote
        plugins:
          multiPoint:
            disabled:
              - name: NodeAffinity
              - name: InterPodAffinity
              - name: PodTopologySpread
              - name: NodePorts
              - name: NodeResourcesFit
              - name: DynamicResources
      # The pods that 0.2.0 and earlier admitted name this profile, and those that still wait may have to run at home.
      - schedulerName: spillway-scheduler
    extenders:
      - urlPrefix: http://127.0.0.1:8888
        filterVerb: filter
        prioritizeVerb: prioritize
        preemptVerb: preempt
        # One point of Spillway's rank outweighs all of the scheduler's own scores together.
        weight: 1000
        nodeCacheCapable: true
        httpTimeout: 10s
---
# A claim of this class is provisioned in the default class of the remote where its first pod is placed.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: spillway
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/version: "0.3.0"
provisioner: spillway.dev/remote
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
reclaimPolicy: Delete
allowedTopologies:
  - matchLabelExpressions:
      - { key: spillway.dev/virtual-node, values: ['true'] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: spillway-gateway
  labels:
    app.kubernetes.io/name: spillway-gateway
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [spillway.dev]
    resources: [remoteclusters, namespaceoffloadings]
    verbs: [list, watch]
  - apiGroups: ['']
    resources: [namespaces, pods, services]
    verbs: [list, watch]
  # Its UID is home's identity.
  - apiGroups: ['']
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch]
  - apiGroups: ['']
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: spillway
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [spillway.dev]
    resources: [remoteclusters, namespaceoffloadings, clusteroffloadings]
    verbs: [get, list, watch]
  # These are the policies that a ClusterOffloading gives to its namespaces.
  - apiGroups: [spillway.dev]
    resources: [namespaceoffloadings]
    verbs: [create, update, delete]
  - apiGroups: [spillway.dev]
    resources: [remoteclusters]
    verbs: [patch]
  - apiGroups: [spillway.dev]
    resources: [remoteclusters/status, namespaceoffloadings/status, clusteroffloadings/status]
    verbs: [update]
  - apiGroups: ['']
    resources: [namespaces]
    verbs: [get, list, watch, patch]
  - apiGroups: ['']
    resources: [nodes]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: ['']
    resources: [nodes/status]
    verbs: [patch]
  - apiGroups: ['']
    resources: [pods]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: ['']
    resources: [pods/status]
    verbs: [update]
  - apiGroups: ['']
    resources: [pods/binding, pods/eviction]
    verbs: [create]
  - apiGroups: ['']
    resources: [secrets, configmaps]
    verbs: [get, list, watch]
  - apiGroups: ['']
    resources: [serviceaccounts/token]
    verbs: [create]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: ['']
    resources: [events]
    verbs: [create, patch]
  - apiGroups: ['']
    resources: [services, serviceaccounts]
    verbs: [list, watch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings, clusterrolebindings]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch]
  - apiGroups: ['']
    resources: [persistentvolumeclaims]
    verbs: [get, list, watch, patch]
  - apiGroups: ['']
    resources: [persistentvolumeclaims/status]
    verbs: [patch]
  - apiGroups: ['']
    resources: [persistentvolumes]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceslices, resourceclaims, resourceclaimtemplates]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [podgroups, workloads]
    verbs: [get, list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch, create, update, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [spillway]
    verbs: [get, list, watch, update]
---
# Whoever has the built-in view, edit or admin role in a namespace may read its policy, but not change it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: spillway-view
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/version: "0.3.0"
    rbac.authorization.k8s.io/aggregate-to-view: 'true'
rules:
  - apiGroups: [spillway.dev]
    resources: [namespaceoffloadings]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: spillway-gateway
  labels:
    app.kubernetes.io/name: spillway-gateway
    app.kubernetes.io/version: "0.3.0"
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: spillway-gateway }
subjects:
  - { kind: ServiceAccount, name: spillway-gateway, namespace: "spillway-system" }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: spillway
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/version: "0.3.0"
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: spillway }
subjects:
  - { kind: ServiceAccount, name: spillway, namespace: "spillway-system" }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: spillway-scheduler
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/version: "0.3.0"
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: 'system:kube-scheduler' }
subjects:
  - { kind: ServiceAccount, name: spillway, namespace: "spillway-system" }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: spillway-volume-scheduler
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/version: "0.3.0"
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: 'system:volume-scheduler' }
subjects:
  - { kind: ServiceAccount, name: spillway, namespace: "spillway-system" }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: spillway-gateway
  namespace: "spillway-system"
  labels:
    app.kubernetes.io/name: spillway-gateway
    app.kubernetes.io/version: "0.3.0"
rules:
  # These are the remotes' credentials.
  - apiGroups: ['']
    resources: [secrets]
    verbs: [get, list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: spillway
  namespace: "spillway-system"
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/version: "0.3.0"
rules:
  # These are the webhooks' CA, and the remotes' credentials, whose tokens Spillway renews.
  - apiGroups: ['']
    resources: [secrets]
    verbs: [create, update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, delete]
  # Each of these stands for the address of one pod behind a tunnel.
  - apiGroups: ['']
    resources: [services]
    verbs: [create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: spillway-node-leases
  namespace: kube-node-lease
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: spillway-gateway
  namespace: "spillway-system"
  labels:
    app.kubernetes.io/name: spillway-gateway
    app.kubernetes.io/version: "0.3.0"
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: spillway-gateway }
subjects:
  - { kind: ServiceAccount, name: spillway-gateway, namespace: "spillway-system" }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: spillway
  namespace: "spillway-system"
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/version: "0.3.0"
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: spillway }
subjects:
  - { kind: ServiceAccount, name: spillway, namespace: "spillway-system" }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: spillway-node-leases
  namespace: kube-node-lease
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/version: "0.3.0"
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: spillway-node-leases }
subjects:
  - { kind: ServiceAccount, name: spillway, namespace: "spillway-system" }
---
# This serves only the metrics. It has the labels by which the ServiceMonitor selects Services.
apiVersion: v1
kind: Service
metadata:
  name: spillway-gateway
  namespace: "spillway-system"
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/version: "0.3.0"
spec:
  selector:
    app.kubernetes.io/name: spillway-gateway
  ports:
    - { name: metrics, port: 8080, targetPort: metrics }
---
apiVersion: v1
kind: Service
metadata:
  name: spillway
  namespace: "spillway-system"
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/version: "0.3.0"
spec:
  selector:
    app.kubernetes.io/name: spillway
  ports:
    - { name: webhook, port: 443, targetPort: webhook }
    - { name: metrics, port: 8080, targetPort: metrics }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: spillway
  namespace: "spillway-system"
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/version: "0.3.0"
spec:
  replicas: 2
  # The webhook fails closed for remote-only pods, forced pods and gang members, so a replica goes only once its
  # successor is ready.
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels:
      app.kubernetes.io/name: spillway
  template:
    metadata:
      labels:
        app.kubernetes.io/name: spillway
        app.kubernetes.io/version: 0.3.0
      annotations:
        kubectl.kubernetes.io/default-container: spillway
        target.workload.openshift.io/management: '{"effect": "PreferredDuringScheduling"}'
        # kube-scheduler reads its file once.
        spillway.dev/scheduler-config: "6c7793025bf7d5a8326004c9346f5a42b4ace1f21d7356d18849a469c10c2ad3"
    spec:
      serviceAccountName: spillway
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      priorityClassName: "system-cluster-critical"
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: spillway.dev/virtual-node
                operator: DoesNotExist
              - key: type
                operator: NotIn
                values:
                - virtual-kubelet
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - podAffinityTerm:
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: spillway
              topologyKey: kubernetes.io/hostname
            weight: 100
      containers:
        - name: spillway
          image: "spillway:0.3.0"
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --spillway-namespace=spillway-system
            - --log-level=info
            - --shutdown-delay=5s
            - "--relay-image=spillway:0.3.0"
            - "--cluster-domain=cluster.local"
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: { fieldPath: status.podIP }
          ports:
            - { name: webhook, containerPort: 9443 }
            - { name: metrics, containerPort: 8080 }
          startupProbe:
            httpGet: { path: /healthz, port: 8080 }
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: { path: /healthz, port: 8080 }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: 8080 }
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 100m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
        - name: scheduler
          image: "registry.k8s.io/kube-scheduler:v1.34.3"
          imagePullPolicy: IfNotPresent
          command: [kube-scheduler, --config=/etc/spillway/scheduler/config.yaml, --secure-port=0]
          # Both probes ask Spillway: a scheduler whose extender is dead would keep its Lease, and block its standby.
          startupProbe:
            httpGet: { path: /healthz, port: 8080 }
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: { path: /healthz, port: 8080 }
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: scheduler-config, mountPath: /etc/spillway/scheduler, readOnly: true }
      volumes:
        - name: scheduler-config
          configMap: { name: spillway-scheduler }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: spillway-gateway
  namespace: "spillway-system"
  labels:
    app.kubernetes.io/name: spillway-gateway
    app.kubernetes.io/version: "0.3.0"
spec:
  replicas: 2
  # A gateway goes only once its successor has had time to open its carriers.
  minReadySeconds: 5
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels:
      app.kubernetes.io/name: spillway-gateway
  template:
    metadata:
      labels:
        app.kubernetes.io/name: spillway-gateway
        app.kubernetes.io/version: 0.3.0
    spec:
      serviceAccountName: spillway-gateway
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      priorityClassName: "system-cluster-critical"
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: spillway.dev/virtual-node
                operator: DoesNotExist
              - key: type
                operator: NotIn
                values:
                - virtual-kubelet
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - podAffinityTerm:
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: spillway-gateway
              topologyKey: kubernetes.io/hostname
            weight: 100
      containers:
        - name: gateway
          image: "spillway:0.3.0"
          imagePullPolicy: IfNotPresent
          args:
            - gateway
            - --spillway-namespace=spillway-system
            - --log-level=info
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: { fieldPath: status.podIP }
          ports:
            - { name: metrics, containerPort: 8080 }
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: spillway
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/version: "0.3.0"
  # Without this, AKS rewrites the selectors below, and fights with whoever applies the chart.
  annotations: { admissions.enforcer/disabled: 'true' }
webhooks:
  # For each ClusterOffloading, Spillway adds copies of the pod webhooks, which serve a namespace until it is labelled.
  # These three fail closed. The first serves the offloaded namespaces in which no pod may run at home.
  - name: pods.spillway.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    reinvocationPolicy: IfNeeded
    clientConfig:
      service: { name: spillway, namespace: "spillway-system", path: /pods }
    rules:
      - { operations: [CREATE], apiGroups: [''], apiVersions: [v1], resources: [pods] }
    failurePolicy: Fail
    namespaceSelector:
      matchExpressions:
        - { key: spillway.dev/offloading, operator: Exists }
        - { key: spillway.dev/preference, operator: DoesNotExist }
        - { key: kubernetes.io/metadata.name, operator: NotIn, values: ["spillway-system"] }
  - name: required.spillway.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    reinvocationPolicy: IfNeeded
    clientConfig:
      service: { name: spillway, namespace: "spillway-system", path: /pods }
    rules:
      - { operations: [CREATE], apiGroups: [''], apiVersions: [v1], resources: [pods] }
    failurePolicy: Fail
    namespaceSelector:
      matchExpressions:
        - { key: spillway.dev/offloading, operator: Exists }
        - { key: spillway.dev/preference, operator: Exists }
    matchConditions:
      # Spillway trusts that annotation once the pod is stored, so a pod that brings its own must not get past.
      - name: depends-on-the-webhook
        expression: >-
          ((has(object.spec.runtimeClassName) && (object.spec.runtimeClassName == 'spillway' ||
          'spillway.dev/virtual-node' in object.spec.?nodeSelector.orValue({}))) ||
          'spillway.dev/gang-size' in object.metadata.?annotations.orValue({}) ||
          object.metadata.?labels[?'spillway.dev/group'].orValue('') != '' ||
          object.spec.?nodeName.orValue('').startsWith('spillway-')) ||
          'spillway.dev/original-scheduling' in object.metadata.?annotations.orValue({})
  - name: forced.spillway.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    reinvocationPolicy: IfNeeded
    clientConfig:
      service: { name: spillway, namespace: "spillway-system", path: /pods }
    rules:
      - { operations: [CREATE], apiGroups: [''], apiVersions: [v1], resources: [pods] }
    failurePolicy: Fail
    namespaceSelector:
      matchExpressions:
        - { key: spillway.dev/offloading, operator: DoesNotExist }
    matchConditions:
      - name: has-a-forcing-class
        expression: >-
          (has(object.spec.runtimeClassName) && (object.spec.runtimeClassName == 'spillway' ||
          'spillway.dev/virtual-node' in object.spec.?nodeSelector.orValue({})))
  # The pods of these three may run at home, and so are created even while Spillway is down.
  - name: local-first.spillway.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    reinvocationPolicy: IfNeeded
    clientConfig:
      service: { name: spillway, namespace: "spillway-system", path: /pods }
    rules:
      - { operations: [CREATE], apiGroups: [''], apiVersions: [v1], resources: [pods] }
    failurePolicy: Ignore
    timeoutSeconds: 2
    namespaceSelector:
      matchLabels: { spillway.dev/preference: LocalFirst }
    matchConditions:
      - name: not-served-above
        expression: >-
          !((has(object.spec.runtimeClassName) && (object.spec.runtimeClassName == 'spillway' ||
          'spillway.dev/virtual-node' in object.spec.?nodeSelector.orValue({}))) ||
          'spillway.dev/gang-size' in object.metadata.?annotations.orValue({}) ||
          object.metadata.?labels[?'spillway.dev/group'].orValue('') != '' ||
          object.spec.?nodeName.orValue('').startsWith('spillway-'))
      # A controller's ordinary pod needs no change, and nobody would read its warnings.
      - name: may-need-a-change
        expression: >-
          !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)) ||
          (object.spec.?priority.orValue(0) > 0 && object.spec.?preemptionPolicy.orValue('') != 'Never') ||
          object.spec.?schedulerName.orValue('default-scheduler') != 'default-scheduler' ||
          ['jobset.sigs.k8s.io/jobset-name', 'jobset.sigs.k8s.io/jobset-uid', 'leaderworkerset.sigs.k8s.io/group-key',
          'training.kubeflow.org/job-name', 'ray.io/cluster', 'dask.org/cluster-name', 'gateway.dask.org/cluster',
          'spark-app-selector'].exists(key, key in object.metadata.?labels.orValue({})) ||
          object.metadata.ownerReferences.exists(owner, owner.kind == 'Pod' || (owner.kind == 'Job' && has(object.spec.subdomain))) ||
          object.spec.?resourceClaims.orValue([]).exists(claim, has(claim.resourceClaimName)) ||
          object.spec.?affinity.?podAffinity.?requiredDuringSchedulingIgnoredDuringExecution.hasValue() ||
          has(object.spec.schedulingGroup) || has(object.spec.workloadRef) ||
          object.spec.?volumes.orValue([]).exists(v, has(v.persistentVolumeClaim) || has(v.ephemeral)) ||
          object.spec.?tolerations.orValue([]).exists(t, t.?key.orValue('') in ['', 'spillway.dev/virtual-node']) ||
          object.spec.?schedulerName.orValue('') in ['spillway-scheduler', 'spillway-scheduler-remote'] ||
          object.spec.?schedulingGates.orValue([]).exists(gate, gate.name.startsWith('spillway.dev/'))
  - name: remote-first.spillway.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    reinvocationPolicy: IfNeeded
    clientConfig:
      service: { name: spillway, namespace: "spillway-system", path: /pods }
    rules:
      - { operations: [CREATE], apiGroups: [''], apiVersions: [v1], resources: [pods] }
    failurePolicy: Ignore
    timeoutSeconds: 2
    namespaceSelector:
      matchLabels: { spillway.dev/preference: RemoteFirst }
    matchConditions:
      - name: not-served-above
        expression: >-
          !((has(object.spec.runtimeClassName) && (object.spec.runtimeClassName == 'spillway' ||
          'spillway.dev/virtual-node' in object.spec.?nodeSelector.orValue({}))) ||
          'spillway.dev/gang-size' in object.metadata.?annotations.orValue({}) ||
          object.metadata.?labels[?'spillway.dev/group'].orValue('') != '' ||
          object.spec.?nodeName.orValue('').startsWith('spillway-'))
  - name: guard.spillway.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    reinvocationPolicy: IfNeeded
    clientConfig:
      service: { name: spillway, namespace: "spillway-system", path: /pods }
    rules:
      - { operations: [CREATE], apiGroups: [''], apiVersions: [v1], resources: [pods] }
    failurePolicy: Ignore
    timeoutSeconds: 2
    namespaceSelector:
      matchExpressions:
        - { key: spillway.dev/offloading, operator: DoesNotExist }
        - { key: kubernetes.io/metadata.name, operator: NotIn, values: ["spillway-system"] }
    matchConditions:
      - name: needs-a-guard
        expression: >-
          object.spec.?tolerations.orValue([]).exists(t, t.?key.orValue('') in ['', 'spillway.dev/virtual-node']) ||
          object.spec.?schedulerName.orValue('') in ['spillway-scheduler', 'spillway-scheduler-remote'] ||
          object.spec.?schedulingGates.orValue([]).exists(gate, gate.name.startsWith('spillway.dev/')) ||
          'spillway.dev/original-scheduling' in object.metadata.?annotations.orValue({})
  - name: reapply.spillway.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 2
    clientConfig:
      service: { name: spillway, namespace: "spillway-system", path: /pods }
    rules:
      - { operations: [UPDATE], apiGroups: [''], apiVersions: [v1], resources: [pods] }
    matchConditions:
      - name: was-rewritten
        expression: >-
          'spillway.dev/original-scheduling' in oldObject.metadata.?annotations.orValue({}) ||
          oldObject.spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms
          .orValue([]).exists(t, t.?matchExpressions.orValue([]).exists(e, e.key == 'spillway.dev/virtual-node'))
      - name: changes-the-spec-or-the-originals
        expression: >-
          object.spec != oldObject.spec ||
          ('spillway.dev/original-scheduling' in oldObject.metadata.?annotations.orValue({}) &&
          !('spillway.dev/original-scheduling' in object.metadata.?annotations.orValue({})))
      - name: not-by-spillway
        expression: request.userInfo.username != 'system:serviceaccount:spillway-system:spillway'
  - name: policies.spillway.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Fail
    clientConfig:
      service: { name: spillway, namespace: "spillway-system", path: /policies }
    rules:
      - { operations: [CREATE, UPDATE], apiGroups: [spillway.dev], apiVersions: ['*'], resources: [namespaceoffloadings] }
    matchConditions:
      - name: is-new-or-inherited-or-becomes-remote-only
        expression: >-
          oldObject == null || (object.?spec.?podOffloadingStrategy.orValue('') == 'Remote' &&
          oldObject.?spec.?podOffloadingStrategy.orValue('') != 'Remote') ||
          object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'ClusterOffloading')
      - name: not-by-spillway
        expression: request.userInfo.username != 'system:serviceaccount:spillway-system:spillway'
  - name: cluster-policies.spillway.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Fail
    clientConfig:
      service: { name: spillway, namespace: "spillway-system", path: /cluster-policies }
    rules:
      - { operations: [CREATE, UPDATE], apiGroups: [spillway.dev], apiVersions: ['*'], resources: [clusteroffloadings] }
    matchConditions:
      - name: has-a-new-spec
        expression: oldObject == null || object.?spec != oldObject.?spec
---
# Kubernetes protects only the Leases of nodes and of the accounts in kube-system. Without these schemas, a renewal would
# queue behind Spillway's own writes of pods. Each comes just after the built-in schema that it resembles.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: spillway-leader-election
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/version: "0.3.0"
spec:
  priorityLevelConfiguration: { name: leader-election }
  matchingPrecedence: 250
  distinguisherMethod: { type: ByUser }
  rules:
    # These are the Leases of the leader and of the second scheduler, which shares its account.
    - subjects:
        - kind: ServiceAccount
          serviceAccount: { name: spillway, namespace: "spillway-system" }
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          namespaces: ["spillway-system"]
          verbs: [get, create, update]
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: spillway-heartbeats
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/version: "0.3.0"
spec:
  priorityLevelConfiguration: { name: node-high }
  matchingPrecedence: 450
  distinguisherMethod: { type: ByUser }
  rules:
    # If a virtual node's Lease runs out, home marks all of its pods as not Ready.
    - subjects:
        - kind: ServiceAccount
          serviceAccount: { name: spillway, namespace: "spillway-system" }
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          namespaces: [kube-node-lease]
          verbs: [patch]
    # If a gateway's Lease runs out, the leader takes away the endpoints that lead through it.
    - subjects:
        - kind: ServiceAccount
          serviceAccount: { name: spillway-gateway, namespace: "spillway-system" }
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          namespaces: ["spillway-system"]
          verbs: [patch]
---
# Shipped empty, so that it goes with the release.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: spillway-scheduler
  namespace: "spillway-system"
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/version: "0.3.0"
---
# Shipped empty, so that it goes with the release.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: spillway
  namespace: "spillway-system"
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/version: "0.3.0"
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: "spillway"
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/version: "0.3.0"
handler: spillway
scheduling:
  nodeSelector:
    spillway.dev/virtual-node: 'true'
  tolerations:
    - { key: spillway.dev/virtual-node, operator: Exists, effect: NoSchedule }
---
# The API server enforces this by itself, so it also holds while Spillway is down.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: spillway
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/version: "0.3.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - { operations: [UPDATE], apiGroups: [''], apiVersions: [v1], resources: [pods] }
  validations:
    - expression: >-
        object.metadata.?annotations[?'spillway.dev/original-scheduling'] ==
        oldObject.metadata.?annotations[?'spillway.dev/original-scheduling'] ||
        request.userInfo.username == 'system:serviceaccount:spillway-system:spillway'
      reason: Forbidden
      message: >-
        the annotation spillway.dev/original-scheduling records how the pod was admitted, and cannot be changed,
        added or removed: keep it as it is, or create the pod again
    - expression: >-
        !oldObject.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'spillway.dev/reservation') ||
        object.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'spillway.dev/reservation') ||
        request.userInfo.username == 'system:serviceaccount:spillway-system:spillway'
      reason: Forbidden
      message: >-
        the scheduling gate spillway.dev/reservation cannot be removed: Spillway lifts it once there is room for the pod
    - expression: >-
        !oldObject.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'spillway.dev/gang') ||
        object.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'spillway.dev/gang') ||
        request.userInfo.username == 'system:serviceaccount:spillway-system:spillway'
      reason: Forbidden
      message: >-
        the scheduling gate spillway.dev/gang cannot be removed: Spillway lifts it once there is room for the pod
---
# Deleting a node deletes its pods. The API server enforces this by itself, so it also holds while Spillway is down.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: spillway-virtual-nodes
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/version: "0.3.0"
spec:
  # Once the CRD has gone the policy cannot be evaluated, and must then refuse nothing.
  failurePolicy: Ignore
  paramKind: { apiVersion: spillway.dev/v1alpha1, kind: RemoteCluster }
  matchConstraints:
    objectSelector:
      matchExpressions: [{ key: spillway.dev/virtual-node, operator: Exists }]
    resourceRules:
      - { operations: [DELETE], apiGroups: [''], apiVersions: [v1], resources: [nodes] }
  matchConditions:
    - name: not-by-spillway
      expression: request.userInfo.username != 'system:serviceaccount:spillway-system:spillway'
  validations:
    # "remote remove --abandon" deletes the node itself if Spillway is down.
    - expression: >-
        oldObject.metadata.name != 'spillway-' + params.metadata.name ||
        (has(params.metadata.deletionTimestamp) &&
        params.metadata.?annotations[?'spillway.dev/abandon'].orValue('') == 'true')
      reason: Forbidden
      messageExpression: >-
        'deleting this virtual node would delete every pod that runs on the RemoteCluster ' + params.metadata.name +
        ': to remove both, run "spillway remote remove ' + params.metadata.name + '"'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: spillway
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/version: "0.3.0"
spec:
  policyName: spillway
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: spillway-virtual-nodes
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/version: "0.3.0"
spec:
  policyName: spillway-virtual-nodes
  paramRef: { selector: {}, parameterNotFoundAction: Allow }
  validationActions: [Deny]
