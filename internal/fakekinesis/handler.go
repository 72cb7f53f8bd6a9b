package fakekinesis

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// maxRequestSize is above the largest valid PutRecords in base64.
const maxRequestSize = 32 * mib

// operations holds all but GetRecords and SubscribeToShard. They run under the server's lock.
var operations = map[Op]func(*Server, *request) (object, error){
	CreateStream:             (*Server).createStream,
	DeleteStream:             onStream((*Stream).deleteStream),
	DeregisterStreamConsumer: (*Server).deregisterConsumer,
	DescribeStream:           onStream((*Stream).describeStream),
	DescribeStreamConsumer:   (*Server).describeConsumer,
	DescribeStreamSummary:    onStream((*Stream).describeSummary),
	GetShardIterator:         onStream((*Stream).getShardIterator),
	ListShards:               (*Server).listShards,
	ListStreamConsumers:      onStream((*Stream).listConsumers),
	MergeShards:              onStream((*Stream).mergeShards),
	PutRecord:                onStream((*Stream).putRecord),
	PutRecords:               onStream((*Stream).putRecords),
	RegisterStreamConsumer:   onStream((*Stream).registerConsumer),
	SplitShard:               onStream((*Stream).splitShard),
}

func operationOf(r *http.Request) Op {
	return Op(strings.TrimPrefix(r.Header.Get("X-Amz-Target"), "Kinesis_20131202."))
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	ctx := r.Context()
	w.Header().Set("Date", s.Now().UTC().Format(http.TimeFormat))
	var req request
	text, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestSize))
	if err = cmp.Or(err, json.Unmarshal(text, &req)); err != nil {
		reply(ctx, w, http.StatusBadRequest, mustJSON(Serialization.errorf("%v", err)), Fault{})
		return
	}
	call := s.describeCall(operationOf(r), &req)
	logged := s.log.add(call)
	req.fault = s.interceptors.decide(call)

	switch err = req.fault.strike(ctx); {
	case err != nil:
	case call.Op == SubscribeToShard:
		err = s.subscribeToShard(w, r, &req)
	case call.Op == GetRecords:
		var p *page
		if p, err = s.getRecords(&req); err == nil {
			replyWithPage(ctx, w, p, req.fault)
		}
	default:
		var result object
		if result, err = s.perform(call.Op, &req); err == nil {
			reply(ctx, w, http.StatusOK, mustJSON(result), req.fault)
		}
	}
	if refusal, ok := errors.AsType[*apiError](err); ok {
		s.log.fail(logged, refusal.Code)
		reply(ctx, w, refusal.Code.status(), mustJSON(refusal), req.fault)
	} else if err != nil {
		panic(http.ErrAbortHandler)
	}
}

func (s *Server) describeCall(op Op, req *request) Call {
	t, _ := parseToken(cmp.Or(req.ShardIterator, req.NextToken))
	call := Call{
		Op:           op,
		Stream:       cmp.Or(t.Stream, req.streamName()),
		Shard:        cmp.Or(req.ShardID, req.ShardToSplit, req.ShardToMerge),
		Time:         s.Now(),
		ByARN:        req.StreamARN != "",
		IteratorType: cmp.Or(req.ShardIteratorType, req.StartingPosition.Type),
		Entries:      len(req.Records),
	}
	if op == GetRecords {
		call.Shard, call.Limit = t.Shard, *cmp.Or(req.Limit, new(0))
	}
	return call
}

func (s *Server) perform(op Op, req *request) (object, error) {
	operation, ok := operations[op]
	if !ok {
		return nil, UnknownOperation.errorf("This server does not implement %q.", op)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return operation(s, req)
}

func onStream(operation func(*Stream, *request) (object, error)) func(*Server, *request) (object, error) {
	return func(s *Server, req *request) (object, error) {
		st, err := s.streamOf(req)
		if err != nil {
			return nil, err
		}
		return operation(st, req)
	}
}

func (s *Server) streamOf(req *request) (*Stream, error) {
	name := req.streamName()
	switch st := s.streams[name]; {
	case name == "":
		return nil, InvalidArgument.errorf("Either StreamName or StreamARN must be given.")
	case !namePattern.MatchString(cmp.Or(req.StreamName, name)):
		return nil, Validation.errorf("A stream's name must match %s.", namePattern)
	case req.StreamName != "" && req.StreamName != name:
		return nil, InvalidArgument.errorf("StreamName and StreamARN name different streams.")
	case st == nil || req.StreamARN != "" && req.StreamARN != st.ARN():
		return nil, streamNotFound(name)
	default:
		return st, req.dryRun()
	}
}

func (s *Server) streamOfToken(t token) (*Stream, error) {
	if st := s.streams[t.Stream]; st != nil && st.id == t.StreamID {
		return st, nil
	}
	return nil, streamNotFound(t.Stream)
}

func streamNotFound(name string) error {
	return ResourceNotFound.errorf("Stream %s under account %s not found.", name, Account)
}

func (r *request) dryRun() error {
	if r.DryRun {
		return DryRunOperation.errorf("The request would have succeeded, but DryRun is set.")
	}
	return nil
}

// bounded returns an optional number that must be from 1 to most.
func bounded(name string, value *int, fallback, most int) (int, error) {
	if value == nil {
		return fallback, nil
	}
	if *value < 1 || *value > most {
		return 0, Validation.errorf("%s must be from 1 to %d.", name, most)
	}
	return *value, nil
}

// reply writes body as the fault dictates. A failed write means that the client
// has gone, and there is nobody to tell.
func reply(ctx context.Context, w http.ResponseWriter, status int, body []byte, fault Fault) {
	if fault.Gzip {
		var compressed bytes.Buffer
		zw := gzip.NewWriter(&compressed)
		_, _ = zw.Write(body)
		_ = zw.Close()
		body = compressed.Bytes()
		w.Header().Set("Content-Encoding", "gzip")
	}
	if fault.Body == EmptyBody {
		status, body = http.StatusOK, nil
	}
	writeHeader(w, status, len(body))
	if fault.Body == CutBody || fault.Body == StallBody {
		_, _ = w.Write(body[:len(body)/2])
		breakOff(ctx, w, fault.Body)
	}
	_, _ = w.Write(body)
}

func replyWithPage(ctx context.Context, w http.ResponseWriter, p *page, fault Fault) {
	if fault.Gzip || fault.Body != 0 {
		reply(ctx, w, http.StatusOK, p.json(), fault)
		return
	}
	p.writeJSON(w, func(size int) { writeHeader(w, http.StatusOK, size) })
}

func writeHeader(w http.ResponseWriter, status, size int) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(size))
	w.WriteHeader(status)
}

// breakOff sends what has been written and abandons the reply. It does not return.
func breakOff(ctx context.Context, w http.ResponseWriter, how BodyFault) {
	_ = http.NewResponseController(w).Flush()
	if how == StallBody {
		<-ctx.Done()
	}
	panic(http.ErrAbortHandler)
}
