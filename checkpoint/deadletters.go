package checkpoint

import (
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/spanner"
	"github.com/klauspost/compress/zstd"
)

// LetterID is the position of a dead letter's event.
type LetterID struct {
	Shard    string
	Sequence string
	Index    int64
}

// Letter is an event that could not be written, set aside.
type Letter struct {
	LetterID
	PartitionKey string
	Arrival      time.Time
	Cause        string
	Message      string
	Failed       time.Time
	// Payload is a record that holds this event alone.
	Payload []byte
}

const (
	maxCell    = 10 << 20 // Spanner's limit
	maxMessage = 4096
)

var letterColumns = []string{
	"shard_id", "sequence_number", "event_index", "partition_key", "arrival_time", "cause", "message", "failed_at", "payload",
}

// SaveLetter stores a dead letter, in place of any for the same event.
func (t Txn) SaveLetter(l Letter) error {
	payload := append([]byte{}, l.Payload...) // never NULL
	if len(payload) > maxCell {
		// Only a compressed record can hold such an event, and every format that unpacks records reads zstd.
		encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBestCompression), zstd.WithEncoderConcurrency(1))
		if err != nil {
			return err
		}
		payload = encoder.EncodeAll(payload, nil)
	}
	message := l.Message[:min(len(l.Message), maxMessage)]
	return t.Write(spanner.InsertOrUpdate(deadLettersTable, append(slices.Clip(letterColumns), "pipeline"), []any{
		l.Shard, l.Sequence, l.Index, strings.ToValidUTF8(l.PartitionKey, "\uFFFD"), l.Arrival,
		l.Cause, strings.ToValidUTF8(message, "\uFFFD"), spanner.CommitTimestamp, payload, t.name,
	}))
}
