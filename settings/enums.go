package settings

import (
	"fmt"
	"strings"
)

// Position is where a pipeline's first start begins.
type Position string

// The positions.
const (
	TrimHorizon Position = "TRIM_HORIZON"
	Latest      Position = "LATEST"
	AtTimestamp Position = "AT_TIMESTAMP"
)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Position) UnmarshalText(text []byte) error {
	return choose(p, text, TrimHorizon, Latest, AtTimestamp)
}

// WatermarkPolicy names a built-in watermark policy.
type WatermarkPolicy string

// The watermark policies.
const (
	ArrivalTime    WatermarkPolicy = "ARRIVAL_TIME"
	ProcessingTime WatermarkPolicy = "PROCESSING_TIME"
)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *WatermarkPolicy) UnmarshalText(text []byte) error {
	if fold(string(text)) == fold("PROCESSING_TYPE") { // as Beam's Python SDK spells it
		text = []byte(ProcessingTime)
	}
	return choose(p, text, ArrivalTime, ProcessingTime)
}

// RateLimitPolicy names a built-in rate-limit policy.
type RateLimitPolicy string

// The rate-limit policies.
const (
	Adaptive    RateLimitPolicy = "adaptive"
	Fixed       RateLimitPolicy = "fixed"
	Dynamic     RateLimitPolicy = "dynamic"
	NoRateLimit RateLimitPolicy = "none"
)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *RateLimitPolicy) UnmarshalText(text []byte) error {
	return choose(p, text, Adaptive, Fixed, Dynamic, NoRateLimit)
}

// DataLossPolicy says what to do when records may have expired unread.
type DataLossPolicy string

// The data-loss policies.
const (
	FailOnDataLoss     DataLossPolicy = "fail"
	ContinueOnDataLoss DataLossPolicy = "continue"
)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *DataLossPolicy) UnmarshalText(text []byte) error {
	return choose(p, text, FailOnDataLoss, ContinueOnDataLoss)
}

// WriteMode is a kind of Spanner mutation.
type WriteMode string

// The write modes.
const (
	InsertOrUpdate WriteMode = "insert_or_update"
	Insert         WriteMode = "insert"
	Update         WriteMode = "update"
	Replace        WriteMode = "replace"
	Delete         WriteMode = "delete"
)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (m *WriteMode) UnmarshalText(text []byte) error {
	return choose(m, text, InsertOrUpdate, Insert, Update, Replace, Delete)
}

// FailureMode says what a bad event does.
type FailureMode string

// The failure modes.
const (
	FailFast       FailureMode = "FAIL_FAST"
	ReportFailures FailureMode = "REPORT_FAILURES"
)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (m *FailureMode) UnmarshalText(text []byte) error {
	return choose(m, text, FailFast, ReportFailures)
}

// Format is what a record holds.
type Format string

// The formats.
const (
	JSON       Format = "json"
	Raw        Format = "raw"
	CloudWatch Format = "cloudwatch"
	DynamoDB   Format = "dynamodb"
	DMS        Format = "dms"
	Debezium   Format = "debezium"
)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (f *Format) UnmarshalText(text []byte) error {
	return choose(f, text, JSON, Raw, CloudWatch, DynamoDB, DMS, Debezium)
}

// IsChangeFeed reports whether the format's events name their own table and operation.
func (f Format) IsChangeFeed() bool { return f == DynamoDB || f == DMS || f == Debezium }

// UnknownFields says what a field with no column does.
type UnknownFields string

// The ways to treat a field with no column.
const (
	FailOnUnknownFields UnknownFields = "fail"
	IgnoreUnknownFields UnknownFields = "ignore"
)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (u *UnknownFields) UnmarshalText(text []byte) error {
	return choose(u, text, FailOnUnknownFields, IgnoreUnknownFields)
}

// EpochUnit is the unit of a number that counts time since 1970.
type EpochUnit string

// The epoch units.
const (
	Seconds      EpochUnit = "s"
	Milliseconds EpochUnit = "ms"
	Microseconds EpochUnit = "us"
	Nanoseconds  EpochUnit = "ns"
)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (u *EpochUnit) UnmarshalText(text []byte) error {
	return choose(u, text, Seconds, Milliseconds, Microseconds, Nanoseconds)
}

// LogLevel is the least severity that is logged.
type LogLevel string

// UnmarshalText implements [encoding.TextUnmarshaler].
func (l *LogLevel) UnmarshalText(text []byte) error {
	return choose(l, text, "debug", "info", "warn", "error")
}

// LogFormat is how log lines are written.
type LogFormat string

// The log formats.
const (
	LogJSON    LogFormat = "json"
	LogConsole LogFormat = "console"
)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (f *LogFormat) UnmarshalText(text []byte) error { return choose(f, text, LogJSON, LogConsole) }

// choose sets *into to the choice that text spells.
func choose[T ~string](into *T, text []byte, choices ...T) error {
	names := make([]string, len(choices))
	for i, choice := range choices {
		if fold(string(choice)) == fold(string(text)) {
			*into = choice
			return nil
		}
		names[i] = string(choice)
	}
	return fmt.Errorf("%q is not one of %s", text, strings.Join(names, ", "))
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// fold makes "trim-horizon" and "TrimHorizon" equal to "TRIM_HORIZON".
func fold(word string) string { return separators.Replace(strings.ToLower(word)) }
