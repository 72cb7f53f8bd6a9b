// Package commandtest tests check, ddl, status, reset, dead-letters and the status page through the real
// binary. They share a package so that it is built once.
package commandtest
