apiVersion: sfn.services.k8s.aws/v1alpha1
kind: StateMachine
metadata:
  name: checkout
spec:
  name: checkout
  roleRef:
    from:
      name: checkout
  publish: true
  keepLastVersions: 2
  definition:
    StartAt: Greet
    States:
      Greet:
        Type: Pass
        Result: hello
        End: true
---
apiVersion: sfn.services.k8s.aws/v1alpha1
kind: StateMachineAlias
metadata:
  name: checkout-live
spec:
  name: live
  routingConfiguration:
    - weight: 100
      stateMachineRef:
        from:
          name: checkout
---
apiVersion: sfn.services.k8s.aws/v1alpha1
kind: Activity
metadata:
  name: approve-refund
spec:
  name: approve-refund
