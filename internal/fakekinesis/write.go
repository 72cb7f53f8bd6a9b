package fakekinesis

import (
	"time"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"github.com/kinespan/kinespan/internal/kpl"
)

const (
	maxPutRecords = 500
	maxPutBytes   = 10 * mib
	maxKeyLength  = 256
)

type putEntry kpl.Record

func (e putEntry) size() int { return len(e.PartitionKey) + len(e.Data) }

// check returns the entry's hash key, or why it is refused.
func (st *Stream) check(e putEntry) (kpl.HashKey, error) {
	key, err := kpl.Record(e).HashKey()
	switch {
	case err != nil:
		return key, InvalidArgument.errorf("ExplicitHashKey: %v.", err)
	case e.PartitionKey == "" && st.strategy != types.RecordDistributionStrategyAuto,
		utf8.RuneCountInString(e.PartitionKey) > maxKeyLength:
		return key, Validation.errorf("PartitionKey must have from 1 to %d characters.", maxKeyLength)
	case e.size() > st.maxRecordSize:
		return key, Validation.errorf("A record's data and partition key must not exceed %d bytes.", st.maxRecordSize)
	}
	return key, nil
}

// write stores the entry and says where, or returns nil if the shard's quota is spent.
func (sh *shard) write(e putEntry) object {
	if s := sh.stream.srv; !s.opts.NoWriteQuotas {
		now := s.Now()
		if sh.writeBytes.inDebt(now) || !sh.writeQuota.AllowN(now, 1) {
			return nil
		}
		sh.writeBytes.spend(now, e.size())
	}
	return object{"ShardId": sh.id, "SequenceNumber": sh.put(e.PartitionKey, e.Data, time.Time{}).SequenceNumber}
}

func (st *Stream) putRecord(req *request) (object, error) {
	key, err := st.check(req.putEntry)
	if err != nil {
		return nil, err
	}
	sh := st.route(key)
	if result := sh.write(req.putEntry); result != nil {
		return result, nil
	}
	return nil, sh.throttled()
}

func (st *Stream) putRecords(req *request) (object, error) {
	keys, err := st.checkBatch(req.Records)
	if err != nil {
		return nil, err
	}
	results := make([]object, len(req.Records))
	failed, throttled := 0, false
	for i, e := range req.Records {
		var code Code
		if req.fault.FailEntry != nil {
			code = req.fault.FailEntry(i, e.PartitionKey)
		}
		sh := st.route(keys[i])
		if code == "" {
			if results[i] = sh.write(e); results[i] != nil {
				continue
			}
			code = ThroughputExceeded
		}
		failed++
		throttled = throttled || code == ThroughputExceeded
		if code == InternalFailure {
			code = "InternalFailure" // its name within a batch
		}
		results[i] = object{"ErrorCode": code, "ErrorMessage": "Shard " + sh.id + " in stream " + st.name + " did not take the record."}
	}
	if throttled {
		st.srv.log.countThrottle()
	}
	return object{"FailedRecordCount": failed, "Records": results}, nil
}

func (st *Stream) checkBatch(entries []putEntry) (keys []kpl.HashKey, err error) {
	if len(entries) < 1 || len(entries) > maxPutRecords {
		return nil, Validation.errorf("Records must have from 1 to %d entries.", maxPutRecords)
	}
	keys = make([]kpl.HashKey, len(entries))
	size := 0
	for i, e := range entries {
		if keys[i], err = st.check(e); err != nil {
			return nil, err
		}
		size += e.size()
	}
	if size > maxPutBytes {
		return nil, InvalidArgument.errorf("Records size exceeds the limit of %d bytes.", maxPutBytes)
	}
	return keys, nil
}
