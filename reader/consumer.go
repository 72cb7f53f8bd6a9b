package reader

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	"go.uber.org/zap"
)

// ErrNoConsumer means that the consumer in the settings is not registered.
var ErrNoConsumer = errors.New("the consumer is not registered")

// Consumer is a registration for enhanced fan-out.
type Consumer struct {
	Name   string
	ARN    string
	Active bool // false while it is being created or deleted
}

// Consumer looks up the consumer in the settings, and changes nothing.
func (s *Stream) Consumer(ctx context.Context) (Consumer, error) {
	return s.findConsumer(ctx, s.starting)
}

// Register waits until the consumer in the settings is active, and first registers it if it is given by name
// and is missing. Any number of workers may do so at once.
func (s *Stream) Register(ctx context.Context) error { return s.register(ctx, time.Now(), s.starting) }

// registered returns the consumer's ARN.
func (s *Stream) registered(ctx context.Context) (string, error) {
	if err := s.register(ctx, time.Time{}, s.starting); err != nil {
		return "", err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.consumerARN, nil
}

// register makes sure that the consumer has been found active after since.
func (s *Stream) register(ctx context.Context, since time.Time, retrier func(task string) *retrier) error {
	return s.registrations.do(ctx, since, s.timing.shared, func() error {
		for giveUp := time.Now().Add(s.timing.activation); time.Now().Before(giveUp); {
			consumer, err := s.findConsumer(ctx, retrier)
			if errors.Is(err, ErrNoConsumer) && !arn.IsARN(s.options.Consumer) {
				err = retrier("register the consumer").do(ctx, s.createConsumer)
			}
			if err != nil {
				return err
			}
			if consumer.Active {
				s.mu.Lock()
				s.consumerARN = consumer.ARN
				s.mu.Unlock()
				// A consumer belongs to one creation of a stream. If that is ours, no subscription can lead into another.
				return s.verify(ctx, time.Now())
			}
			if err := sleepUntil(ctx, time.Now().Add(s.timing.backoff)); err != nil {
				return err
			}
		}
		return fmt.Errorf("the consumer %s is not active after %s", s.options.Consumer, s.timing.activation)
	})
}

func (s *Stream) findConsumer(ctx context.Context, retrier func(task string) *retrier) (found Consumer, err error) {
	given, stream := s.options.Consumer, s.Info().ARN
	in := &kinesis.DescribeStreamConsumerInput{StreamARN: &stream, ConsumerName: &given}
	if arn.IsARN(given) {
		in = &kinesis.DescribeStreamConsumerInput{ConsumerARN: &given}
	}
	err = retrier("describe the consumer").do(ctx, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, s.timing.call)
		defer cancel()
		out, err := s.client.DescribeStreamConsumer(ctx, in, s.once)
		switch {
		case errorCode(err) == codeNotFound:
			return fatal{fmt.Errorf("%w: %s; given by name, KINESIS_CONSUMER is registered at the start", ErrNoConsumer, given)}
		case err != nil:
			return err
		case out.ConsumerDescription == nil:
			return errIncomplete
		}
		d := out.ConsumerDescription
		if other := aws.ToString(d.StreamARN); other != stream {
			return fatal{fmt.Errorf("KINESIS_CONSUMER belongs to %s, not to %s", other, stream)}
		}
		found = Consumer{aws.ToString(d.ConsumerName), aws.ToString(d.ConsumerARN), d.ConsumerStatus == types.ConsumerStatusActive}
		return nil
	})
	return found, err
}

func (s *Stream) createConsumer(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.timing.call)
	defer cancel()
	_, err := s.client.RegisterStreamConsumer(ctx,
		&kinesis.RegisterStreamConsumerInput{StreamARN: aws.String(s.Info().ARN), ConsumerName: &s.options.Consumer}, s.once)
	switch errorCode(err) {
	case codeInUse: // another worker was first
		return nil
	case codeNotFound:
		return s.gone()
	}
	if err == nil {
		s.options.Logger.Info("registered a consumer for enhanced fan-out, which AWS bills until it is deregistered",
			zap.String("consumer", s.options.Consumer))
	}
	return err
}
