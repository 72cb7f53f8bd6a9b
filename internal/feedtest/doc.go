// Package feedtest holds the tests that take records of every format from a stream, through the whole product,
// into the emulator.
package feedtest
