package fakekinesis

import (
	"fmt"
	"slices"
	"time"
)

const (
	maxConsumers         = 20
	maxCreatingConsumers = 5
)

type consumer struct {
	stream    *Stream
	name, arn string
	created   time.Time
	slots     map[*shard]*slot
}

func (c *consumer) active() bool {
	s := c.stream.srv
	return s.Now().Sub(c.created) >= s.opts.ConsumerActivation
}

func (c *consumer) description() object {
	status := "CREATING"
	if c.active() {
		status = "ACTIVE"
	}
	return object{"ConsumerName": c.name, "ConsumerARN": c.arn, "ConsumerStatus": status, "ConsumerCreationTimestamp": stamp(c.created)}
}

func (c *consumer) endSubscriptions() {
	for _, slot := range c.slots {
		slot.evict(ResourceNotFound.errorf("Consumer %s no longer exists.", c.name))
	}
}

func (st *Stream) registerConsumer(req *request) (object, error) {
	if req.StreamARN == "" || !namePattern.MatchString(req.ConsumerName) {
		return nil, Validation.errorf("StreamARN is required, and ConsumerName must match %s.", namePattern)
	}
	creating := 0
	for _, c := range st.consumers {
		if c.name == req.ConsumerName {
			return nil, ResourceInUse.errorf("Consumer %s under stream %s already exists for account %s.", c.name, st.name, Account)
		}
		if !c.active() {
			creating++
		}
	}
	if len(st.consumers) >= maxConsumers || creating >= maxCreatingConsumers || st.srv.overQuota(st.registerQuota) {
		return nil, LimitExceeded.errorf("Stream %s has too many consumers or registrations.", st.name)
	}
	c := &consumer{stream: st, name: req.ConsumerName, created: st.srv.Now(), slots: map[*shard]*slot{}}
	// Kinesis ends the ARN in the time of registration; here it must differ within a second too.
	st.srv.lastConsumer = max(st.srv.lastConsumer+1, c.created.Unix())
	c.arn = fmt.Sprintf("%s/consumer/%s:%d", st.ARN(), c.name, st.srv.lastConsumer)
	st.consumers = append(st.consumers, c)
	return object{"Consumer": c.description()}, nil
}

func (s *Server) consumerOf(req *request) (*consumer, error) {
	if req.ConsumerARN == "" && (req.StreamARN == "" || req.ConsumerName == "") {
		return nil, InvalidArgument.errorf("Either ConsumerARN, or StreamARN and ConsumerName, must be given.")
	}
	st, err := s.streamOf(req)
	if err != nil {
		return nil, err
	}
	for _, c := range st.consumers {
		if (req.ConsumerARN == "" || req.ConsumerARN == c.arn) && (req.ConsumerName == "" || req.ConsumerName == c.name) {
			return c, nil
		}
	}
	return nil, ResourceNotFound.errorf("Consumer not found under stream %s and account %s.", st.name, Account)
}

func (s *Server) describeConsumer(req *request) (object, error) {
	c, err := s.consumerOf(req)
	if err != nil {
		return nil, err
	}
	d := c.description()
	d["StreamARN"] = c.stream.ARN()
	return object{"ConsumerDescription": d}, nil
}

func (s *Server) deregisterConsumer(req *request) (object, error) {
	c, err := s.consumerOf(req)
	if err != nil {
		return nil, err
	}
	c.endSubscriptions()
	c.stream.consumers = slices.DeleteFunc(c.stream.consumers, func(other *consumer) bool { return other == c })
	return object{}, nil
}

// listConsumers answers in one page, as all of a stream's consumers fit the default one.
func (st *Stream) listConsumers(*request) (object, error) {
	consumers := make([]object, len(st.consumers))
	for i, c := range st.consumers {
		consumers[i] = c.description()
	}
	return object{"Consumers": consumers}, nil
}
