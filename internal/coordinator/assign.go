package coordinator

import (
	"cmp"
	"slices"

	"github.com/kinespan/kinespan/checkpoint"
)

// assign spreads shards evenly over workers and moves as few as it can. It returns each shard's worker by
// shard id. Both lists are in the order of their ids, so every worker gets the same answer.
func assign(shards []checkpoint.Shard, workers []string) map[string]string {
	assigned := make(map[string]string, len(shards))
	if len(workers) == 0 {
		return assigned
	}
	owns := map[string]int{}
	for _, shard := range shards {
		owns[shard.Owner]++
	}
	// The shards that do not divide evenly stay with workers that have one more than the even share.
	share, spare := len(shards)/len(workers), len(shards)%len(workers)
	ranked := slices.SortedStableFunc(slices.Values(workers), func(a, b string) int {
		return cmp.Compare(min(max(owns[b], share), share+1), min(max(owns[a], share), share+1))
	})
	room := make(map[string]int, len(workers))
	for i, worker := range ranked {
		if room[worker] = share; i < spare {
			room[worker]++
		}
	}

	var moving []string
	for _, shard := range shards {
		if room[shard.Owner] > 0 {
			assigned[shard.ID] = shard.Owner
			room[shard.Owner]--
		} else {
			moving = append(moving, shard.ID)
		}
	}
	for _, worker := range workers {
		for _, id := range moving[:room[worker]] {
			assigned[id] = worker
		}
		moving = moving[room[worker]:]
	}
	return assigned
}
