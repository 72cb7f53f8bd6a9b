package fakekinesis

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"github.com/kinespan/kinespan/internal/kpl"
)

var namePattern = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,128}$`)

func (s *Server) createStream(req *request) (object, error) {
	const onDemandShards = 4
	shards, shardsErr := bounded("ShardCount", req.ShardCount, onDemandShards, 20_000)
	kib, sizeErr := bounded("MaxRecordSizeInKiB", req.MaxRecordSizeInKiB, 1024, 10*1024)
	if err := cmp.Or(shardsErr, sizeErr); err != nil {
		return nil, err
	}
	if !namePattern.MatchString(req.StreamName) {
		return nil, Validation.errorf("A stream's name must match %s.", namePattern)
	}
	if s.streams[req.StreamName] != nil {
		return nil, ResourceInUse.errorf("Stream %s under account %s already exists.", req.StreamName, Account)
	}
	s.create(req.StreamName, shards).maxRecordSize = kib * 1024
	return object{}, nil
}

func (st *Stream) deleteStream(req *request) (object, error) {
	if len(st.consumers) > 0 && !req.EnforceConsumerDeletion {
		return nil, ResourceInUse.errorf("Stream %s has registered consumers.", st.name)
	}
	st.srv.remove(st.name)
	return object{}, nil
}

func (st *Stream) description() object {
	return object{
		"StreamName":              st.name,
		"StreamARN":               st.ARN(),
		"StreamStatus":            "ACTIVE",
		"StreamCreationTimestamp": stamp(st.created),
		"StreamModeDetails":       object{"StreamMode": "PROVISIONED"},
		"RetentionPeriodHours":    int(st.retention / time.Hour),
		"EncryptionType":          "NONE",
		"EnhancedMonitoring":      []object{{"ShardLevelMetrics": []string{}}},
	}
}

func (st *Stream) describeStream(req *request) (object, error) {
	limit, err := bounded("Limit", req.Limit, 100, 10_000)
	if err != nil {
		return nil, err
	}
	shards, more := st.shardPage(nil, req.ExclusiveStartShardID, min(limit, 100))
	d := st.description()
	d["Shards"], d["HasMoreShards"] = shardObjects(shards), more
	return object{"StreamDescription": d}, nil
}

func (st *Stream) describeSummary(*request) (object, error) {
	if st.srv.overQuota(st.srv.summaryQuota) {
		return nil, LimitExceeded.errorf("Rate exceeded for account %s.", Account)
	}
	d := st.description()
	d["OpenShardCount"], d["ConsumerCount"] = len(st.open), len(st.consumers)
	d["RecordDistributionStrategy"], d["MaxRecordSizeInKiB"] = st.strategy, st.maxRecordSize/1024
	return object{"StreamDescriptionSummary": d}, nil
}

func (st *Stream) splitShard(req *request) (object, error) {
	at, err := kpl.ParseHashKey(req.NewStartingHashKey)
	if err != nil {
		return nil, InvalidArgument.errorf("NewStartingHashKey: %v.", err)
	}
	sh, err := st.openShard(req.ShardToSplit)
	if err != nil {
		return nil, err
	}
	return object{}, st.split(sh, at)
}

func (st *Stream) mergeShards(req *request) (object, error) {
	_, err := st.merge(req.ShardToMerge, req.AdjacentShardToMerge)
	return object{}, err
}

func (s *Server) listShards(req *request) (object, error) {
	const pageSize = 1000
	limit, err := bounded("MaxResults", req.MaxResults, pageSize, 10_000)
	if err != nil {
		return nil, err
	}
	st, from, err := s.startOfListing(req)
	if err != nil {
		return nil, err
	}
	if s.overQuota(st.listQuota) {
		return nil, LimitExceeded.errorf("Rate exceeded for stream %s under account %s.", st.name, Account)
	}
	shards, more := st.shardPage(from.Filter, from.Shard, min(limit, pageSize))
	result := object{"Shards": shardObjects(shards)}
	if more {
		next := st.newToken(shards[len(shards)-1].id)
		next.Filter = from.Filter
		result["NextToken"] = next.String()
	}
	return result, nil
}

// startOfListing returns the stream to list and the token that the request has or amounts to.
func (s *Server) startOfListing(req *request) (*Stream, token, error) {
	if req.NextToken == "" {
		st, err := s.streamOf(req)
		return st, token{Shard: req.ExclusiveStartShardID, Filter: req.ShardFilter}, cmp.Or(err, req.ShardFilter.check())
	}
	t, ok := parseToken(req.NextToken)
	switch {
	case req.StreamName != "" || req.StreamARN != "" || req.ShardFilter != nil || req.ExclusiveStartShardID != "":
		return nil, t, InvalidArgument.errorf("NextToken cannot be given with StreamName, StreamARN, ShardFilter or ExclusiveStartShardId.")
	case !ok:
		return nil, t, InvalidArgument.errorf("Invalid NextToken.")
	case t.expired(s.Now()):
		return nil, t, ExpiredNextToken.errorf("NextToken has expired.")
	}
	st, err := s.streamOfToken(t)
	return st, t, err
}

func (st *Stream) shardPage(filter *shardFilter, after string, limit int) (shards []*shard, more bool) {
	shards = slices.DeleteFunc(st.listed(), func(sh *shard) bool { return sh.id <= after || !filter.takes(sh) })
	return shards[:min(limit, len(shards))], len(shards) > limit
}

// shardFilter takes every shard when it is nil.
type shardFilter struct {
	Type      string
	ShardID   string
	Timestamp *timestamp
}

func (f *shardFilter) check() error {
	if f == nil {
		return nil
	}
	timed := f.Type == "AT_TIMESTAMP" || f.Type == "FROM_TIMESTAMP"
	switch {
	case !timed && !slices.Contains([]string{"AFTER_SHARD_ID", "AT_TRIM_HORIZON", "FROM_TRIM_HORIZON", "AT_LATEST"}, f.Type):
		return Validation.errorf("%q is not a type of ShardFilter.", f.Type)
	case timed != (f.Timestamp != nil):
		return InvalidArgument.errorf("Timestamp goes with AT_TIMESTAMP and FROM_TIMESTAMP, and only with them.")
	case (f.Type == "AFTER_SHARD_ID") != (f.ShardID != ""):
		return InvalidArgument.errorf("ShardId goes with AFTER_SHARD_ID, and only with it.")
	}
	return nil
}

func (f *shardFilter) takes(sh *shard) bool {
	if f == nil {
		return true
	}
	atHorizon := !slices.ContainsFunc(sh.parents, func(parent *shard) bool { return !parent.expired })
	switch f.Type {
	case "AFTER_SHARD_ID":
		return sh.id > f.ShardID
	case "AT_TRIM_HORIZON":
		return atHorizon
	case "AT_LATEST":
		return !sh.closed()
	case "AT_TIMESTAMP", "FROM_TIMESTAMP":
		if sh.closed() && stamp(sh.closedAt) < *f.Timestamp {
			return false
		}
		return f.Type == "FROM_TIMESTAMP" || atHorizon || stamp(sh.openedAt) <= *f.Timestamp
	default:
		return true
	}
}
