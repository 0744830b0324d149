apiVersion: sqs.services.k8s.aws/v1alpha1
kind: Queue
metadata:
  name: orders
spec:
  queueName: orders
  visibilityTimeout: "60"
  tags:
    team: shop
