// Package proof holds the tests that check kinespan's five promises under faults, and the measurements of
// failover and coordination. They judge by the commits that land in the database, never by the daemon's
// own counters. docs/proof.md has the results.
package proof
