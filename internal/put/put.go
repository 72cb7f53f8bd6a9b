// Package put sends JSON lines to a Kinesis stream, in order within each partition key.
//
// A source reads lines into records. A queue holds them by key until Kinesis has them, and packs calls in
// which no key is twice, nor one that is in another call. A sender runs those calls.
package put

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/dustin/go-humanize"
	"golang.org/x/time/rate"

	"github.com/kinespan/kinespan/internal/progress"
	"github.com/kinespan/kinespan/settings"
)

// Options say what to send and how. Each is a flag of the command.
type Options struct {
	// Files are read in order. None, or "-", is standard input.
	Files      []string
	ResumeFrom string

	// PartitionKey and ExplicitHashKey are expressions over data, or empty.
	PartitionKey, ExplicitHashKey string
	Aggregation                   Aggregation
	DynamoDB                      DynamoDB

	// Rate is in lines a second, or 0 for no limit.
	Rate        int
	Concurrency int
	// RetryFor is how long calls may fail with nothing stored.
	RetryFor time.Duration
}

// Aggregation says how records are packed in the KPL's format.
type Aggregation struct {
	Enabled         bool
	MaxBytes        int
	MaxBufferedTime time.Duration
	// RefreshInterval is that of the shard map, or 0 to refresh only when a reply shows the need.
	RefreshInterval time.Duration
}

// Defaults returns the options of a command with no flags.
func Defaults() Options {
	return Options{
		Aggregation: Aggregation{MaxBytes: 51200, MaxBufferedTime: 100 * time.Millisecond, RefreshInterval: 2 * time.Minute},
		Concurrency: 8, RetryFor: 5 * time.Minute,
	}
}

// Job is options that have been checked. It can be run once.
type Job struct {
	Options
	files files
	size  int64
	start position
	maker *maker
}

// New checks the options and the files. Its errors name flags.
func New(o Options) (_ *Job, err error) {
	switch {
	case o.Rate < 0:
		return nil, errors.New("--rate must not be negative")
	case o.Concurrency < 1 || o.Concurrency > 256:
		return nil, errors.New("--concurrency must be from 1 to 256")
	case o.Aggregation.MaxBytes < 1 || o.Aggregation.MaxBytes > 1<<20:
		return nil, errors.New("--aggregate-max-bytes must be from 1 to 1048576")
	case min(o.Aggregation.MaxBufferedTime, o.Aggregation.RefreshInterval, o.RetryFor) < 0:
		return nil, errors.New("--aggregate-max-time, --shard-refresh and --retry-for must not be negative")
	}
	j := &Job{Options: o, files: o.Files}
	if len(j.files) == 0 {
		j.files = files{stdin}
	}
	if j.start, err = j.files.locate(o.ResumeFrom); err != nil {
		return nil, fmt.Errorf("--resume-from: %w", err)
	}
	if j.size, err = j.files[j.start.file:].size(); err != nil {
		return nil, err
	}
	j.maker, err = newMaker(o)
	return j, err
}

// Run sends every line. When ctx ends, it takes a few seconds to stop at a line that is good to resume from.
// Once it has sent anything, its error names that line.
func (j *Job) Run(ctx context.Context, client *kinesis.Client, k settings.Kinesis, in io.Reader, status *progress.Line) error {
	to, err := openStream(ctx, client, k)
	if err != nil {
		return err
	}
	defer to.Close()
	if to.ignoresKeys && j.Aggregation.Enabled {
		return errors.New("the stream's record distribution strategy is AUTO, which does not support aggregation: leave out --aggregate")
	} else if to.ignoresKeys {
		status.Printf("The stream's record distribution strategy is AUTO: it ignores keys, so it keeps no order.")
	}
	aggregation := j.Aggregation
	aggregation.MaxBytes = min(aggregation.MaxBytes, to.maxRecord-maxKeyBytes)
	s := &sender{
		Job: j, queue: newQueue(j.start, aggregation, to.shards), stream: to, status: status, reading: true,
		source: &source{
			files: j.files, stdin: in, maker: j.maker, maxRecord: to.maxRecord, at: j.start, chunks: make(chan []record, 1),
		},
		warn: rate.Sometimes{Interval: 10 * time.Second}, replies: make(chan *call), relist: make(chan struct{}, 1),
	}
	if j.Rate > 0 {
		s.limiter = rate.NewLimiter(rate.Limit(j.Rate), max(j.Rate/10, 2))
		s.limiter.ReserveN(time.Now(), s.limiter.Burst()-1) // so that the first second is no fuller than the rest
	}
	status.Total.Store(j.size)
	s.run(ctx)
	return s.report()
}

func (s *sender) report() error {
	s.status.Printf("Records sent: %s.", humanize.Comma(s.status.Count.Load()))
	if s.doubtful > 0 {
		s.status.Printf("Of the records in calls that failed without a clear answer (%s), some may be in the stream twice.",
			humanize.Comma(s.doubtful))
	}
	resume, repeats := s.queue.stop()
	cause := s.cause
	if cause == nil {
		if s.source.err == nil {
			return nil
		}
		resume = s.source.at
		cause = fmt.Errorf("%s: %w", s.files.describe(resume), s.source.err)
	}
	if repeats == 0 && s.status.Count.Load() == 0 {
		return cause
	}
	advice := fmt.Sprintf("All before %s is in the stream. To go on, run the same command with --resume-from=%s",
		s.files.describe(resume), s.files.argument(resume))
	if repeats > 0 {
		advice += fmt.Sprintf("\nUp to %s of the later lines are there too, and will be sent again.", humanize.Comma(int64(repeats)))
	}
	return fmt.Errorf("%w\n%s", cause, advice)
}
