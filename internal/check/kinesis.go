package check

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	"github.com/aws/smithy-go"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/internal/cli"
	"github.com/kinespan/kinespan/internal/sample"
	"github.com/kinespan/kinespan/reader"
)

// callTime bounds a call that has no deadline of its own.
const callTime = 15 * time.Second

func (c *checker) checkKinesis(ctx context.Context) {
	if c.settings.Kinesis.Stream == "" {
		c.say(skip, "stream", "KINESIS_STREAM is not set")
		return
	}
	client := c.checkCredentials(ctx)
	if client == nil {
		c.say(skip, "stream", "needs credentials")
		return
	}
	if open := c.checkStream(ctx, client); open != "" {
		c.checkConsumer(ctx, client, open)
	}
}

func (c *checker) checkCredentials(ctx context.Context) *kinesis.Client {
	client, err := reader.NewClient(ctx, c.settings.Kinesis)
	if err != nil {
		c.say(fail, "credentials", "%v", err)
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	found, err := client.Options().Credentials.Retrieve(ctx)
	if err != nil {
		c.say(fail, "credentials", "%v\ngive the pod a role, or set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; "+
			"they must be allowed to assume KINESIS_ROLE_ARN, if that is set", err)
		return nil
	}
	c.say(pass, "credentials", "AWS, from %s, in %s", found.Source, client.Options().Region)
	return client
}

// checkStream reads records, and returns the id of an open shard if the stream is there.
func (c *checker) checkStream(ctx context.Context, client *kinesis.Client) (open string) {
	var shards []reader.Shard
	stream, err := reader.Open(ctx, client, reader.Options{Kinesis: c.settings.Kinesis})
	if err == nil {
		c.stream = stream
		shards, err = stream.Shards(ctx)
	}
	if err == nil {
		err = checkpoint.CheckShards(len(shards))
	}
	if err != nil {
		c.say(fail, "stream", "%v", err)
		return ""
	}
	count := 0
	for _, shard := range shards {
		if !shard.Closed {
			open, count = shard.ID, count+1
		}
	}
	wanted := c.options.Records
	if c.options.File != "" {
		wanted = 1 // to see that reading is allowed
	}
	c.records, err = sample.Stream(ctx, c.settings.Kinesis, wanted)
	switch info := stream.Info(); {
	case err == nil:
		c.say(pass, "stream", "%s, %s, keeps records for %s", info.ARN, cli.Count(count, "open shard"), cli.Duration(info.Retention))
	case c.settings.Kinesis.Consumer != "" && denied(err):
		c.say(warn, "stream", "%s may not be polled, which fan-out does not need; to try the mapping, use --sample FILE", info.ARN)
	default:
		c.say(fail, "stream", "%v", err)
	}
	return open
}

func (c *checker) checkConsumer(ctx context.Context, client *kinesis.Client, shard string) {
	name := c.settings.Kinesis.Consumer
	if name == "" {
		c.say(pass, "consumer", "none: shards are polled")
		return
	}
	switch consumer, err := c.stream.Consumer(ctx); {
	case errors.Is(err, reader.ErrNoConsumer) && !arn.IsARN(name):
		c.say(warn, "consumer", "%s is not registered; the first start registers it, which needs kinesis:RegisterStreamConsumer and which AWS bills", name)
	case err != nil:
		c.say(fail, "consumer", "%v", err)
	case !consumer.Active:
		c.say(warn, "consumer", "%s is still being created or deleted", name)
	case denied(trySubscribing(ctx, client, consumer.ARN, shard)):
		c.say(fail, "consumer", "allow kinesis:SubscribeToShard on %s", consumer.ARN)
	default:
		c.say(pass, "consumer", "%s is active", consumer.ARN)
	}
}

// trySubscribing makes a dry run, which leaves a worker's subscription alone.
func trySubscribing(ctx context.Context, client *kinesis.Client, consumer, shard string) error {
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	out, err := client.SubscribeToShard(ctx, &kinesis.SubscribeToShardInput{
		ConsumerARN: &consumer, ShardId: &shard, DryRun: aws.Bool(true),
		StartingPosition: &types.StartingPosition{Type: types.ShardIteratorTypeLatest},
	})
	if err != nil {
		return err
	}
	return out.GetStream().Close() // a server that knows no dry runs has subscribed
}

func denied(err error) bool {
	refusal, ok := errors.AsType[smithy.APIError](err)
	return ok && strings.HasPrefix(refusal.ErrorCode(), "AccessDenied")
}
