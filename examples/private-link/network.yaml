apiVersion: ec2.services.k8s.aws/v1alpha1
kind: VPC
metadata:
  name: shop
spec:
  cidrBlocks: [10.20.0.0/16]
  enableDNSHostnames: true
---
apiVersion: ec2.services.k8s.aws/v1alpha1
kind: Subnet
metadata:
  name: shop-a
spec:
  cidrBlock: 10.20.1.0/24
  vpcRef:
    from:
      name: shop
---
apiVersion: ec2.services.k8s.aws/v1alpha1
kind: SecurityGroup
metadata:
  name: shop-endpoints
spec:
  name: shop-endpoints
  description: HTTPS from inside the VPC
  vpcRef:
    from:
      name: shop
  ingressRules:
    - ipProtocol: tcp
      fromPort: 443
      toPort: 443
      ipRanges:
        - cidrIP: 10.20.0.0/16
