apiVersion: servicecatalog.k8s.io/v1beta1
kind: ClusterServiceBroker
metadata:
  name: databases
spec:
  url: http://127.0.0.1:8765
---
apiVersion: servicecatalog.k8s.io/v1beta1
kind: ServiceInstance
metadata:
  name: shop
spec:
  clusterServiceClassExternalName: postgres
  clusterServicePlanExternalName: small
  parameters:
    version: 17
---
apiVersion: servicecatalog.k8s.io/v1beta1
kind: ServiceBinding
metadata:
  name: shop
spec:
  instanceRef:
    name: shop
  secretName: shop-database
  secretTransforms:
    - addKey:
        key: url
        jsonPathExpression: postgres://{.username}:{.password}@{.host}/shop
