title: kinespan first start
description: Creates kinespan's state tables. Not needed once they exist.
stage: GA
includedPermissions:
  - spanner.databaseOperations.get
  - spanner.databases.updateDdl
