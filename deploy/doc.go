// Package deploy has no code. Its tests hold the chart, the alerts, the dashboard and the IAM policies
// in this folder against the daemon itself.
package deploy
