package main

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
)

// leaseTable is as much of DynamoDB as Bento needs to keep its positions in one stream.
type leaseTable struct {
	mu    sync.Mutex
	items map[string]item // by shard
}

type item map[string]struct{ S string }

type leaseRequest struct {
	Key, Item, ExpressionAttributeValues  item
	ConditionExpression, UpdateExpression string
}

func (t *leaseTable) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var req leaseRequest
	reply, refusal := any(nil), "SerializationException"
	if json.NewDecoder(r.Body).Decode(&req) == nil {
		_, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
		reply, refusal = t.answer(operation, req)
	}
	w.Header().Set("Content-Type", "application/x-amz-json-1.0")
	if refusal != "" {
		w.WriteHeader(http.StatusBadRequest)
		reply = map[string]string{"__type": refusal}
	}
	_ = json.NewEncoder(w).Encode(reply) // the client may have been killed
}

func (t *leaseTable) answer(operation string, req leaseRequest) (reply map[string]any, refusal string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	shard := req.Key["ShardID"].S + req.Item["ShardID"].S // a request has one or the other
	old := t.items[shard]
	if !req.allows(old) {
		return nil, "ConditionalCheckFailedException"
	}
	reply = map[string]any{}
	switch operation {
	case "DescribeTable":
	case "Query":
		reply["Items"] = slices.Collect(maps.Values(t.items))
	case "GetItem":
		reply["Item"] = old
	case "PutItem":
		t.items[shard] = req.Item
	case "DeleteItem":
		delete(t.items, shard)
	case "UpdateItem":
		updated := req.Key
		maps.Copy(updated, old)
		for assignment := range strings.SplitSeq(strings.TrimPrefix(req.UpdateExpression, "SET "), ", ") {
			name, value, _ := strings.Cut(assignment, " = ")
			updated[name] = req.ExpressionAttributeValues[value]
		}
		t.items[shard], reply["Attributes"] = updated, old
	default:
		return nil, "UnknownOperationException"
	}
	return reply, ""
}

// allows evaluates a condition of the form "attribute_not_exists(Name)" or "Name = :value".
func (req leaseRequest) allows(old item) bool {
	if name, ok := strings.CutPrefix(req.ConditionExpression, "attribute_not_exists("); ok {
		_, exists := old[strings.TrimSuffix(name, ")")]
		return !exists
	}
	name, value, ok := strings.Cut(req.ConditionExpression, " = ")
	return !ok || old[name] == req.ExpressionAttributeValues[value]
}
