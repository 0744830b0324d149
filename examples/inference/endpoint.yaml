# A model and a config cannot change, so a release is a new pair of them, and an edit of the endpoint.
apiVersion: sagemaker.services.k8s.aws/v1alpha1
kind: Model
metadata:
  name: scoring-v1
spec:
  modelName: scoring-v1
  executionRoleRef:
    from:
      name: scoring
  primaryContainer:
    image: 123456789012.dkr.ecr.us-east-1.amazonaws.com/scoring:v1
---
apiVersion: sagemaker.services.k8s.aws/v1alpha1
kind: EndpointConfig
metadata:
  name: scoring-v1
spec:
  endpointConfigName: scoring-v1
  productionVariants:
    - variantName: all
      instanceType: ml.m5.large
      initialInstanceCount: 1
      modelRef:
        from:
          name: scoring-v1
---
apiVersion: sagemaker.services.k8s.aws/v1alpha1
kind: Endpoint
metadata:
  name: scoring
spec:
  endpointName: scoring
  endpointConfigRef:
    from:
      name: scoring-v1
