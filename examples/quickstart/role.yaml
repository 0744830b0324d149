apiVersion: iam.services.k8s.aws/v1alpha1
kind: Role
metadata:
  name: orders
spec:
  name: orders
  description: What the orders function may do
  assumeRolePolicyDocument: |
    {
      "Version": "2012-10-17",
      "Statement": [{"Effect": "Allow", "Principal": {"Service": "lambda.amazonaws.com"}, "Action": "sts:AssumeRole"}]
    }
  policies:
    - arn:aws:iam::aws:policy/service-role/AWSLambdaBasicExecutionRole
  inlinePolicies:
    send-orders: |
      {
        "Version": "2012-10-17",
        "Statement": [{"Effect": "Allow", "Action": "sqs:SendMessage", "Resource": "arn:aws:sqs:*:*:orders"}]
      }
