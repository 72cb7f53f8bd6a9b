package checkpoint

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/spanner"
	"github.com/klauspost/compress/zstd"

	"github.com/kinespan/kinespan/internal/record"
	"github.com/kinespan/kinespan/internal/schema"
)

// LetterID is the position of a dead letter's event.
type LetterID struct {
	Shard    string
	Sequence string
	Index    int64
}

// Compare orders letters by shard, and those of a shard as the stream does.
func (id LetterID) Compare(other LetterID) int {
	return cmp.Or(cmp.Compare(id.Shard, other.Shard), record.CompareSequences(id.Sequence, other.Sequence), cmp.Compare(id.Index, other.Index))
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
	// letterPage is how many letters are read or deleted at a time.
	letterPage = 2000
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
	return t.Write(spanner.InsertOrUpdate(deadLettersTable, append(slices.Clip(letterColumns), "pipeline"), []any{
		l.Shard, l.Sequence, l.Index, strings.ToValidUTF8(l.PartitionKey, "\uFFFD"), l.Arrival,
		l.Cause, storable(l.Message), spanner.CommitTimestamp, payload, t.name,
	}))
}

func storable(message string) string {
	return strings.ToValidUTF8(message[:min(len(message), maxMessage)], "\uFFFD")
}

// Letters calls each for the dead letters of one shard, or of all if shard is empty, in the order of their
// keys. It reads them a page at a time, and without their payloads.
func (s *Store) Letters(ctx context.Context, shard string, each func(Letter) error) error {
	prefix := spanner.Key{s.name}
	if shard != "" {
		prefix = append(prefix, shard)
	}
	for rest := prefix.AsPrefix(); ; {
		page, err := look(ctx, s, func(ctx context.Context, from source) (page []Letter, err error) {
			rows := from.ReadWithOptions(ctx, deadLettersTable, rest, letterColumns[:len(letterColumns)-1], &spanner.ReadOptions{Limit: letterPage})
			err = rows.Do(func(row *spanner.Row) error {
				letter, err := decodeLetter(row)
				page = append(page, letter)
				return err
			})
			return page, err
		})
		if err != nil {
			return err
		}
		for _, letter := range page {
			if err := each(letter); err != nil {
				return err
			}
		}
		if len(page) < letterPage {
			return nil
		}
		rest = spanner.KeyRange{Start: s.letterKey(page[len(page)-1].LetterID), End: prefix, Kind: spanner.OpenClosed}
	}
}

// CountLetters returns the number of dead letters of each cause. It stops at limit letters in all, so that
// its cost is bounded.
func (s *Store) CountLetters(ctx context.Context, dialect schema.Dialect, limit int64) (counts map[string]int64, err error) {
	query := spanner.Statement{
		SQL: fmt.Sprintf("SELECT l.cause, COUNT(*) FROM (SELECT cause FROM %s WHERE pipeline = @p1 LIMIT %d) AS l GROUP BY l.cause",
			deadLettersTable, limit),
		Params: map[string]any{"p1": s.name},
	}
	if dialect == schema.PostgreSQL {
		query.SQL = strings.Replace(query.SQL, "@p", "$", 1)
	}
	err = s.db.Read(ctx, func(ctx context.Context) error {
		counts = map[string]int64{}
		return s.db.Client.Single().Query(ctx, query).Do(func(row *spanner.Row) error {
			var cause string
			var count int64
			err := row.Columns(&cause, &count)
			counts[cause] = count
			return err
		})
	})
	return counts, err
}

// Letter returns a dead letter with its payload, or nil if there is none.
func (s *Store) Letter(ctx context.Context, id LetterID) (*Letter, error) {
	return look(ctx, s, func(ctx context.Context, from source) (*Letter, error) { return s.readLetter(ctx, from, id) })
}

// Letter is [Store.Letter] within the transaction.
func (t Txn) Letter(ctx context.Context, id LetterID) (*Letter, error) {
	return t.readLetter(ctx, t, id)
}

// SetCause changes why a letter that the transaction has read is kept.
func (t Txn) SetCause(id LetterID, cause, message string) error {
	return t.Write(spanner.Update(deadLettersTable,
		[]string{"pipeline", "shard_id", "sequence_number", "event_index", "cause", "message", "failed_at"},
		append(t.letterKey(id), cause, storable(message), spanner.CommitTimestamp)))
}

// DeleteLetter deletes a dead letter.
func (t Txn) DeleteLetter(id LetterID) error {
	return t.Write(spanner.Delete(deadLettersTable, t.letterKey(id)))
}

// DropLetters deletes dead letters, in as many transactions as it takes.
func (s *Store) DropLetters(ctx context.Context, ids []LetterID) error {
	for page := range slices.Chunk(ids, letterPage) {
		keys := make([]spanner.Key, len(page))
		for i, id := range page {
			keys[i] = s.letterKey(id)
		}
		err := s.db.Update(ctx, "drop", func(_ context.Context, tx *spanner.ReadWriteTransaction) error {
			return Txn{s, tx}.Write(spanner.Delete(deadLettersTable, spanner.KeySetFromKeys(keys...)))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) letterKey(id LetterID) spanner.Key {
	return spanner.Key{s.name, id.Shard, id.Sequence, id.Index}
}

func (s *Store) readLetter(ctx context.Context, from source, id LetterID) (*Letter, error) {
	rows, err := collect(ctx, from, deadLettersTable, s.letterKey(id), letterColumns, decodeLetter)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	return &rows[0], nil
}

// decodeLetter reads letterColumns, of which the last may be left out.
func decodeLetter(row *spanner.Row) (l Letter, err error) {
	into := []any{&l.Shard, &l.Sequence, &l.Index, &l.PartitionKey, &l.Arrival, &l.Cause, &l.Message, &l.Failed, &l.Payload}
	err = row.Columns(into[:row.Size()]...)
	return l, err
}
