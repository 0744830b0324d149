apiVersion: lambda.services.k8s.aws/v1alpha1
kind: Function
metadata:
  name: orders
spec:
  name: orders
  roleRef:
    from:
      name: orders
  runtime: python3.13
  handler: index.handler
  timeout: 10
  environment:
    variables:
      QUEUE_NAME: orders
  code:
    # A zip of one file, index.py, whose handler returns the event that it was given.
    zipFile: UEsDBBQAAAAAAAAAIQAAktRKPAAAADwAAAAIAAAAaW5kZXgucHlkZWYgaGFuZGxlcihldmVudCwgY29udGV4dCk6CiAgICByZXR1cm4geyJyZWNlaXZlZCI6IGV2ZW50fQpQSwECFAMUAAAAAAAAACEAAJLUSjwAAAA8AAAACAAAAAAAAAAAAAAApAEAAAAAaW5kZXgucHlQSwUGAAAAAAEAAQA2AAAAYgAAAAAA
