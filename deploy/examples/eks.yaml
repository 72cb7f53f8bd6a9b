# On EKS, with no keys: both clouds trust the cluster's issuer. docs/deploy.md sets that up.
env:
  KINESIS_STREAM: arn:aws:kinesis:eu-west-1:111122223333:stream/orders
  SPANNER_DATABASE: projects/shop/instances/main/databases/orders
  SPANNER_TABLE: Orders
aws:
  roleArn: arn:aws:iam::111122223333:role/kinespan
google:
  workloadIdentityProvider: projects/123456789012/locations/global/workloadIdentityPools/eks/providers/cluster
