package checkpoint

import "time"

// Summary is a whole stream's progress: the least of its ready shards'. Waiting shards hold only what
// arrived after their parents' records. Zero times are unknown.
type Summary struct {
	Watermark time.Time
	// CompleteThrough is the time before which every record that arrived is committed, under any
	// watermark policy.
	CompleteThrough time.Time
}

// Summarize gives the same answers as the view kinespan_progress.
func Summarize(shards []Shard) Summary {
	var least Summary
	first := true
	for _, shard := range shards {
		if shard.State != Ready {
			continue
		}
		if first || shard.Watermark.Before(least.Watermark) {
			least.Watermark = shard.Watermark
		}
		if first || shard.CompleteThrough().Before(least.CompleteThrough) {
			least.CompleteThrough = shard.CompleteThrough()
		}
		first = false
	}
	return least
}
