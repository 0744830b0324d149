apiVersion: iam.services.k8s.aws/v1alpha1
kind: Role
metadata:
  name: scoring
spec:
  name: scoring
  assumeRolePolicyDocument:
    Version: "2012-10-17"
    Statement:
      - Effect: Allow
        Principal: {Service: sagemaker.amazonaws.com}
        Action: sts:AssumeRole
