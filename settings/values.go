package settings

import "time"

// Bytes is a size, written as 1048576 or 1MiB.
type Bytes int64

// Time is an instant, written as RFC 3339 or epoch milliseconds.
type Time struct{ time.Time }
