# On GKE, with no keys: AWS trusts the cluster's issuer, and Workload Identity Federation for GKE
# serves Google's credentials. docs/deploy.md sets that up.
env:
  KINESIS_STREAM: arn:aws:kinesis:eu-west-1:111122223333:stream/orders
  SPANNER_DATABASE: projects/shop/instances/main/databases/orders
  SPANNER_TABLE: Orders
aws:
  roleArn: arn:aws:iam::111122223333:role/kinespan
