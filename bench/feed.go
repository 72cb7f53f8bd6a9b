package main

import (
	"slices"
	"time"

	"github.com/kinespan/kinespan/bench/workload"
	"github.com/kinespan/kinespan/internal/fakekinesis"
)

// maxPrebuilt is the largest backlog that is made in advance, which leaves more CPU to the contender.
const maxPrebuilt = 512 * mib

// fill puts all events in the stream, dealt out to the shards in turn, and returns their size in bytes.
// It is exact for a prebuilt backlog, and otherwise follows from a sample.
func (r *run) fill() (size float64, err error) {
	perRecord := r.work.PerRecord()
	records := r.events / perRecord / r.shards
	prebuilt := r.events*r.work.Size <= maxPrebuilt
	for shard := range r.shards {
		id := fakekinesis.ShardID(shard)
		first := func(i int) int { return i*perRecord*r.shards + shard }
		record := func(dst []byte, i int) []byte { return r.work.AppendRecord(dst, first(i), r.shards) }
		if prebuilt {
			data, ends := make([]byte, 0, records*perRecord*r.work.Size), make([]int, 1, records+1)
			for i := range records {
				data = record(data, i)
				size += float64(r.work.InputBytes(data[ends[i]:]))
				ends = append(ends, len(data))
			}
			record = func(dst []byte, i int) []byte { return append(dst, data[ends[i]:ends[i+1]]...) }
		} else {
			samples := min(records, 100)
			for i := range samples {
				size += float64(r.work.InputBytes(record(nil, i*records/samples))*records) / float64(samples)
			}
		}

		if r.work.Format != workload.Raw {
			err = r.stream.Generate(id, r.work.PartitionKey(shard), records, record)
		} else { // the partition key has to say which event it is
			for i := 0; i < records && err == nil; i++ {
				_, err = r.stream.PutOn(id, r.work.PartitionKey(first(i)), record(nil, i))
			}
		}
		if err != nil {
			return 0, err
		}
	}
	return size, nil
}

// feed puts events in the stream as a producer would, by partition key, and notes when.
type feed struct {
	*run
	arrivals []time.Time // by serial number
}

// burst puts the next n events at once.
func (f *feed) burst(n int) error {
	for range min(n, f.events-len(f.arrivals)) {
		serial, shard := len(f.arrivals), ""
		if f.oneBusy {
			shard = fakekinesis.ShardID(0)
		}
		f.arrivals = append(f.arrivals, time.Now())
		if _, err := f.stream.PutAt(shard, f.work.PartitionKey(serial), f.work.AppendRecord(nil, serial, 1), time.Time{}); err != nil {
			return err
		}
	}
	return nil
}

// flow puts events at the scenario's rate for a time.
func (f *feed) flow(d time.Duration) error {
	began, before := time.Now(), len(f.arrivals)
	for elapsed := time.Duration(0); elapsed < d; {
		if err := f.sleep(2 * time.Millisecond); err != nil {
			return err
		}
		elapsed = min(d, time.Since(began))
		if err := f.burst(before + int(elapsed.Seconds()*float64(f.rate)) - len(f.arrivals)); err != nil {
			return err
		}
	}
	return nil
}

// rest puts the events that are left, at the scenario's rate.
func (f *feed) rest() error {
	if left := f.events - len(f.arrivals); left > 0 {
		return f.flow(time.Duration(left+1) * time.Second / time.Duration(f.rate))
	}
	return nil
}

// noteLatency notes the times from arrival to commit, of the events from a serial number on.
func (f *feed) noteLatency(from int) {
	var millis []float64
	for serial := from; serial < len(f.arrivals); serial++ {
		if landed, ok := f.ledger.Landed(serial); ok {
			millis = append(millis, landed.Sub(f.arrivals[serial]).Seconds()*1000)
		}
	}
	if slices.Sort(millis); len(millis) > 0 {
		f.figures[medianLatency], f.figures[p99Latency], f.figures[maxLatency] = millis[len(millis)/2], millis[len(millis)*99/100], millis[len(millis)-1]
	}
}
