package watermark_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/kinespan/kinespan/watermark"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func at(seconds int) time.Time { return noon.Add(time.Duration(seconds) * time.Second) }

func TestArrivalTimeMovesOnRecordsAndProofButNotOnSilence(t *testing.T) {
	p := watermark.ArrivalTime(time.Minute)("shard")
	assert.Zero(t, p.Watermark(noon))
	p.Observe(at(10), nil)
	p.Observe(at(8), nil)
	assert.Equal(t, at(5), p.Watermark(at(9999)))
	p.CaughtUp(at(20))
	assert.Equal(t, at(5), p.Watermark(at(9999)))
	p.CaughtUp(at(100))
	assert.Equal(t, at(40), p.Watermark(at(9999)))
}

func TestNoRecordWithinTheMarginIsLate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := watermark.ArrivalTime(time.Duration(rapid.IntRange(0, 10).Draw(t, "idle")) * time.Second)("shard")
		var last time.Time
		for now := 0; now < 100; now += rapid.IntRange(1, 9).Draw(t, "step") {
			if arrival := at(now - rapid.IntRange(0, 5).Draw(t, "early")); rapid.Bool().Draw(t, "record") {
				require.False(t, arrival.Before(last))
				p.Observe(arrival, nil)
			} else {
				p.CaughtUp(at(now))
			}
			require.False(t, p.Watermark(at(now)).Before(last))
			last = p.Watermark(at(now))
		}
	})
}

func TestProcessingTimeIsTheClock(t *testing.T) {
	assert.Equal(t, noon, watermark.ProcessingTime()("shard").Watermark(noon))
}

func TestEventTime(t *testing.T) {
	p := watermark.EventTime(watermark.JSONField(time.Second, "t"), 10*time.Second, time.Minute)("shard")
	event := func(seconds int) []byte { return fmt.Appendf(nil, `{"t":%d}`, at(seconds).Unix()) }

	p.Observe(at(0), []byte("no time"))
	assert.Zero(t, p.Watermark(noon))
	p.Observe(at(0), event(-5000))
	p.CaughtUp(at(30))
	assert.Equal(t, at(-5010), p.Watermark(noon), "a replay of old events is not overtaken")
	p.Observe(at(40), event(99999))
	assert.Equal(t, at(30), p.Watermark(noon), "an event from the future counts as its arrival")
	p.CaughtUp(at(200))
	assert.Equal(t, at(130), p.Watermark(noon), "an idle shard follows the proof")
}

func TestJSONField(t *testing.T) {
	timeOf := watermark.JSONField(time.Millisecond, "a", "t")
	in := func(value string) []byte { return []byte("\ufeff" + `{"t":1,"a":{"x":[{"t":2}], "t": ` + value + `}}`) }
	for _, value := range []string{
		`"2026-03-01T12:00:00Z"`, `"2026-03-01t12:00:00.000z"`, `" 2026-03-01 12:00:00 "`, `"2026-03-01 13:00:00 +0100"`,
		`"2026-03-01T07:00:00-05"`, `"2026-03-01T17:30:00+05:30"`, `1772366400000`, `"1772366400000"`, `1.7723664e12`,
	} {
		got, ok := timeOf(in(value))
		assert.True(t, ok && got.Equal(noon), "%s gave %s", value, got)
	}
	for _, value := range []string{`null`, `true`, `{}`, `"soon"`, `"NaN"`, `1e300`, `"12:00"`, ``} {
		_, ok := timeOf(in(value))
		assert.False(t, ok, value)
	}
	_, ok := watermark.JSONField(0, "t")([]byte(`{"t":1772366400}`))
	assert.False(t, ok, "a number with no unit")
}

func ExampleArrivalTime() {
	noon := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	policy := watermark.ArrivalTime(2 * time.Minute)("shardId-000000000000")

	policy.Observe(noon, []byte(`{}`))
	fmt.Println(policy.Watermark(noon.Add(time.Hour)).Format(time.TimeOnly))
	policy.CaughtUp(noon.Add(time.Hour))
	fmt.Println(policy.Watermark(noon.Add(time.Hour)).Format(time.TimeOnly))
	// Output:
	// 11:59:55
	// 12:58:00
}

func ExampleEventTime() {
	placedAt := watermark.JSONField(time.Millisecond, "order", "placed_at")
	policy := watermark.EventTime(placedAt, 30*time.Second, 2*time.Minute)("shardId-000000000000")

	arrival := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	policy.Observe(arrival, []byte(`{"order": {"id": 7, "placed_at": "2026-03-01T11:50:00Z"}}`))
	fmt.Println(policy.Watermark(arrival).Format(time.TimeOnly))
	// Output: 11:49:30
}
