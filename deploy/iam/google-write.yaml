title: kinespan
description: Reads the schema, and reads and writes rows and kinespan's state.
stage: GA
includedPermissions:
  - spanner.databases.beginOrRollbackReadWriteTransaction
  - spanner.databases.beginReadOnlyTransaction
  - spanner.databases.read
  - spanner.databases.select
  - spanner.databases.write
  - spanner.sessions.create
