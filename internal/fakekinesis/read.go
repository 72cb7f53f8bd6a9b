package fakekinesis

import "cmp"

const (
	maxPageRecords = 10_000
	maxPageBytes   = 10 * mib
)

func (st *Stream) getShardIterator(req *request) (object, error) {
	sh, err := st.shard(req.ShardID)
	if err != nil {
		return nil, err
	}
	if st.srv.overQuota(sh.iteratorQuota) {
		return nil, sh.throttled()
	}
	iterator := st.newToken(sh.id)
	iterator.Cursor, err = sh.seek(position{req.ShardIteratorType, req.StartingSequenceNumber, req.Timestamp})
	return object{"ShardIterator": iterator.String()}, err
}

func (sh *shard) throttled() error {
	return ThroughputExceeded.errorf("Rate exceeded for shard %s in stream %s under account %s.", sh.id, sh.stream.name, Account)
}

// getRecords fills its page outside the lock, so that shards are served in parallel.
func (s *Server) getRecords(req *request) (*page, error) {
	limit, err := bounded("Limit", req.Limit, maxPageRecords, maxPageRecords)
	if err != nil {
		return nil, err
	}
	p, next, err := s.admitRead(req)
	if err != nil {
		return nil, err
	}
	if p.fill(limit, maxPageBytes, req.fault); !p.ended {
		next.Cursor = p.rest.cursor
		p.members["NextShardIterator"] = next.String()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	p.shard.readBytes.spend(p.now, p.dataSize)
	return p, nil
}

// admitRead returns the page to serve and the next iterator, but for its cursor.
func (s *Server) admitRead(req *request) (*page, token, error) {
	t, ok := parseToken(req.ShardIterator)
	if !ok || req.StreamARN != "" && req.StreamARN != arnPrefix+t.Stream {
		return nil, t, InvalidArgument.errorf("Invalid ShardIterator.")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.expired(s.Now()) || t.Epoch != s.iteratorEpoch {
		return nil, t, ExpiredIterator.errorf("Iterator expired.")
	}
	st, err := s.streamOfToken(t)
	if err != nil {
		return nil, t, err
	}
	sh, err := st.shard(t.Shard)
	if err = cmp.Or(err, req.dryRun()); err != nil {
		return nil, t, err
	}
	if !s.opts.NoReadQuotas && sh.readBytes.inDebt(s.Now()) || s.overQuota(sh.readQuota) {
		return nil, t, sh.throttled()
	}
	return sh.pageAt(t.Cursor), st.newToken(sh.id), nil
}
