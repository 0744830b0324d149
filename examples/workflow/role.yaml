apiVersion: iam.services.k8s.aws/v1alpha1
kind: Role
metadata:
  name: checkout
spec:
  name: checkout
  assumeRolePolicyDocument:
    Version: "2012-10-17"
    Statement:
      - Effect: Allow
        Principal: {Service: states.amazonaws.com}
        Action: sts:AssumeRole
