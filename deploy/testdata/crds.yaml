# Stand-ins for the definitions that KEDA and the Prometheus Operator install. They allow only the fields
# that the chart uses, so the API server refuses any other. Add a field only once you have found it in
# KEDA's "ScaledObject specification" or "Prometheus" scaler, or in the operator's API reference.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: scaledobjects.keda.sh }
spec:
  group: keda.sh
  scope: Namespaced
  names: { kind: ScaledObject, plural: scaledobjects }
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [scaleTargetRef, triggers]
              properties:
                scaleTargetRef: { type: object, required: [name], properties: { name: { type: string } } }
                minReplicaCount: { type: integer }
                maxReplicaCount: { type: integer }
                fallback:
                  type: object
                  required: [failureThreshold, replicas]
                  properties: { failureThreshold: { type: integer }, replicas: { type: integer } }
                advanced:
                  type: object
                  properties:
                    horizontalPodAutoscalerConfig:
                      type: object
                      properties:
                        behavior:
                          type: object
                          properties:
                            scaleDown:
                              type: object
                              properties:
                                policies:
                                  type: array
                                  items:
                                    type: object
                                    required: [type, value, periodSeconds]
                                    properties:
                                      type: { type: string, enum: [Pods, Percent] }
                                      value: { type: integer, minimum: 1 }
                                      periodSeconds: { type: integer, minimum: 1, maximum: 1800 }
                triggers:
                  type: array
                  items:
                    type: object
                    required: [type, metadata]
                    properties:
                      type: { type: string, enum: [prometheus] }
                      metricType: { type: string, enum: [AverageValue, Value] }
                      metadata:
                        type: object
                        required: [serverAddress, query, threshold]
                        properties:
                          serverAddress: { type: string }
                          query: { type: string }
                          threshold: { type: string, pattern: "^[0-9.]+$" }
                          ignoreNullValues: { type: string, enum: ["true", "false"] }
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: podmonitors.monitoring.coreos.com }
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: { kind: PodMonitor, plural: podmonitors }
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [selector]
              properties:
                selector:
                  type: object
                  properties: { matchLabels: { type: object, additionalProperties: { type: string } } }
                podMetricsEndpoints:
                  type: array
                  items:
                    type: object
                    properties:
                      port: { type: string }
                      path: { type: string }
                      authorization:
                        type: object
                        properties:
                          credentials:
                            type: object
                            required: [key]
                            properties: { name: { type: string }, key: { type: string } }
                      relabelings:
                        type: array
                        items:
                          type: object
                          properties: { action: { type: string }, targetLabel: { type: string }, replacement: { type: string } }
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: prometheusrules.monitoring.coreos.com }
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: { kind: PrometheusRule, plural: prometheusrules }
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            # promtool checks the rules.
            spec: { type: object, x-kubernetes-preserve-unknown-fields: true }
