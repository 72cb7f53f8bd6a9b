package fakekinesis

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"
)

const contentType = "application/x-amz-json-1.1"

// request has the members of every operation's input.
type request struct {
	StreamName, StreamARN     string
	ConsumerName, ConsumerARN string
	DryRun                    bool

	ShardCount, MaxRecordSizeInKiB *int
	EnforceConsumerDeletion        bool

	ShardToSplit, NewStartingHashKey   string
	ShardToMerge, AdjacentShardToMerge string

	Limit, MaxResults     *int
	NextToken             string
	ExclusiveStartShardID string
	ShardFilter           *shardFilter

	ShardID                string
	ShardIteratorType      string
	StartingSequenceNumber string
	Timestamp              *timestamp
	StartingPosition       position
	ShardIterator          string

	putEntry
	Records []putEntry

	fault Fault
}

// streamName returns the name of the stream that the request is about.
func (r *request) streamName() string {
	for _, arn := range []string{r.StreamARN, r.ConsumerARN} {
		if path := strings.Split(arn, "/"); len(path) > 1 {
			return path[1]
		}
	}
	return r.StreamName
}

// object is a reply or a part of one.
type object = map[string]any

// timestamp is Unix milliseconds. On the wire it is seconds, which Kinesis
// writes with an exponent: 1.441215410867E9.
type timestamp int64

func stamp(t time.Time) timestamp { return timestamp(t.UnixMilli()) }

func (t timestamp) appendJSON(b []byte) []byte {
	if t < 1000 {
		return strconv.AppendFloat(b, float64(t)/1000, 'f', -1, 64)
	}
	start := len(b)
	b = strconv.AppendInt(append(b, 0), int64(t), 10)
	exponent := len(b) - start - 5
	b[start], b[start+1] = b[start+1], '.'
	b = b[:max(len(bytes.TrimRight(b, "0")), start+3)]
	return strconv.AppendInt(append(b, 'E'), int64(exponent), 10)
}

func (t timestamp) MarshalJSON() ([]byte, error) { return t.appendJSON(nil), nil }

func (t *timestamp) UnmarshalJSON(text []byte) error {
	seconds, err := strconv.ParseFloat(string(text), 64)
	*t = timestamp(math.Round(seconds * 1000))
	return err
}

// tokenLifetime is that of shard iterators and page tokens alike.
const tokenLifetime = 5 * time.Minute

// token is the content of a shard iterator or a page token.
type token struct {
	Stream   string
	StreamID uint64
	Issued   int64 // Unix milliseconds
	Shard    string
	Cursor   tick
	Epoch    int
	Filter   *shardFilter
}

func (st *Stream) newToken(shardID string) token {
	return token{Stream: st.name, StreamID: st.id, Issued: st.srv.Now().UnixMilli(), Shard: shardID, Epoch: st.srv.iteratorEpoch}
}

func (t token) String() string { return base64.StdEncoding.EncodeToString(mustJSON(t)) }

func (t token) expired(now time.Time) bool { return now.Sub(time.UnixMilli(t.Issued)) > tokenLifetime }

func parseToken(s string) (t token, ok bool) {
	text, err := base64.StdEncoding.DecodeString(s)
	return t, err == nil && json.Unmarshal(text, &t) == nil
}

// mustJSON encodes one of this package's own values, all of which can be encoded.
func mustJSON(v any) []byte {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return text
}

func (sh *shard) hashKeyRange() object {
	return object{"StartingHashKey": sh.first.String(), "EndingHashKey": sh.last.String()}
}

func shardObjects(shards []*shard) []object {
	objects := make([]object, len(shards))
	for i, sh := range shards {
		numbers := object{"StartingSequenceNumber": sh.sequenceNumber(sh.start, recordSuffix)}
		if sh.closed() {
			numbers["EndingSequenceNumber"] = sh.sequenceNumber(sh.end, recordSuffix)
		}
		objects[i] = object{"ShardId": sh.id, "HashKeyRange": sh.hashKeyRange(), "SequenceNumberRange": numbers}
		for n, parent := range sh.parents {
			objects[i][[]string{"ParentShardId", "AdjacentParentShardId"}[n]] = parent.id
		}
	}
	return objects
}
