package fakekinesis

import (
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/kinespan/kinespan/internal/kpl"
)

// Shard describes a shard.
type Shard struct {
	ID                        string
	Parents, Children         []string
	FirstHashKey, LastHashKey kpl.HashKey
	Closed                    bool
}

// ShardID returns the id of a stream's nth shard, from 0. Splits and merges take the next numbers.
func ShardID(n int) string { return fmt.Sprintf("shardId-%012d", n) }

// Shards returns the shards that have not expired, by id.
func (st *Stream) Shards() []Shard {
	st.srv.mu.Lock()
	defer st.srv.mu.Unlock()
	return describe(st.listed())
}

// OpenShards returns the open shards by hash key, so neighbours can be merged.
func (st *Stream) OpenShards() []Shard {
	st.srv.mu.Lock()
	defer st.srv.mu.Unlock()
	return describe(st.open)
}

// Split closes a shard and returns the ids of the two that share its hash keys evenly.
func (st *Stream) Split(shardID string) (low, high string, err error) {
	st.srv.mu.Lock()
	defer st.srv.mu.Unlock()
	sh, err := st.openShard(shardID)
	if err != nil {
		return "", "", err
	}
	middle := new(big.Int).Add(toInt(sh.first), toInt(sh.last))
	if err := st.split(sh, toKey(middle.Rsh(middle, 1), 1)); err != nil {
		return "", "", err
	}
	return sh.children[0].id, sh.children[1].id, nil
}

// Merge closes two shards with adjacent hash keys and returns their child's id.
func (st *Stream) Merge(shardID, adjacentID string) (child string, err error) {
	st.srv.mu.Lock()
	defer st.srv.mu.Unlock()
	return st.merge(shardID, adjacentID)
}

func (st *Stream) split(sh *shard, at kpl.HashKey) error {
	if at == sh.first || !at.Within(sh.first, sh.last) {
		return InvalidArgument.errorf("NewStartingHashKey %s is not inside the range of shard %s.", at, sh.id)
	}
	sh.close()
	i := slices.Index(st.open, sh)
	st.open = slices.Replace(st.open, i, i+1, st.newShard(sh.first, toKey(toInt(at), -1), sh), st.newShard(at, sh.last, sh))
	return nil
}

func (st *Stream) merge(shardID, adjacentID string) (string, error) {
	a, err := st.openShard(shardID)
	if err != nil {
		return "", err
	}
	b, err := st.openShard(adjacentID)
	if err != nil {
		return "", err
	}
	i, j := slices.Index(st.open, a), slices.Index(st.open, b)
	i, j = min(i, j), max(i, j)
	if j != i+1 {
		return "", InvalidArgument.errorf("Shards %s and %s are not an adjacent pair of shards eligible for merging.", shardID, adjacentID)
	}
	a.close()
	b.close()
	child := st.newShard(st.open[i].first, st.open[j].last, a, b)
	st.open = slices.Replace(st.open, i, j+1, child)
	return child.id, nil
}

func (st *Stream) openEvenShards(n int) {
	boundary := func(i int) *big.Int {
		b := new(big.Int).Lsh(big.NewInt(int64(i)), 128)
		return b.Div(b, big.NewInt(int64(n)))
	}
	for i := range n {
		st.open = append(st.open, st.newShard(toKey(boundary(i), 0), toKey(boundary(i+1), -1)))
	}
}

func (st *Stream) listed() []*shard {
	var listed []*shard
	for _, sh := range st.shards {
		if sh.ageOut(); !sh.expired {
			listed = append(listed, sh)
		}
	}
	return listed
}

// shard returns a shard that has not expired, with its aged records gone.
func (st *Stream) shard(id string) (*shard, error) {
	n, err := strconv.Atoi(strings.TrimPrefix(id, "shardId-"))
	if err == nil && n >= 0 && n < len(st.shards) && st.shards[n].id == id {
		sh := st.shards[n]
		if sh.ageOut(); !sh.expired {
			return sh, nil
		}
	}
	return nil, ResourceNotFound.errorf("Shard %s in stream %s under account %s does not exist", id, st.name, Account)
}

func (st *Stream) openShard(id string) (*shard, error) {
	sh, err := st.shard(id)
	if err == nil && sh.closed() {
		return nil, ResourceInUse.errorf("Shard %s in stream %s has already been merged or split.", id, st.name)
	}
	return sh, err
}

func describe(shards []*shard) []Shard {
	described := make([]Shard, len(shards))
	for i, sh := range shards {
		described[i] = Shard{sh.id, ids(sh.parents), ids(sh.children), sh.first, sh.last, sh.closed()}
	}
	return described
}

func ids(shards []*shard) []string {
	var ids []string
	for _, sh := range shards {
		ids = append(ids, sh.id)
	}
	return ids
}

func toInt(key kpl.HashKey) *big.Int { return new(big.Int).SetBytes(key[:]) }

func toKey(n *big.Int, plus int64) (key kpl.HashKey) {
	new(big.Int).Add(n, big.NewInt(plus)).FillBytes(key[:])
	return key
}
