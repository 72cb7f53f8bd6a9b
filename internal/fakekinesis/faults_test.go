package fakekinesis_test

import (
	"context"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fk "github.com/kinespan/kinespan/internal/fakekinesis"
)

func TestInjectedErrors(t *testing.T) {
	f := start(t, unlimited, 2)
	first, second := f.iterator(shard0, oldest), f.iterator(shard1, oldest)
	f.Inject(fk.GetRecords, shard1, 1, fk.Fault{Error: fk.KMSDisabled})
	f.get(first)
	_, err := f.tryGet(second)
	assert.ErrorAs(t, err, new(*types.KMSDisabledException))
	f.get(second)

	remove := f.Inject("", "", fk.Always, fk.Fault{Error: fk.InternalFailure})
	for range 2 {
		_, err = f.tryGet(first)
		var response *smithyhttp.ResponseError
		require.ErrorAs(t, err, &response)
		assert.Equal(t, http.StatusInternalServerError, response.HTTPStatusCode())
	}
	remove()
	f.get(first)
}

func TestShortPagesLoseNothing(t *testing.T) {
	f := start(t, unlimited, 1)
	f.put(3)
	f.split(shard0)
	f.Inject(fk.GetRecords, "", 1, fk.Fault{EmptyPage: true})
	f.Inject(fk.GetRecords, "", 1, fk.Fault{MaxRecords: 2, Behind: time.Hour, Gzip: true})

	out := f.get(f.iterator(shard0, oldest))
	assert.Empty(t, out.Records)
	assert.EqualValues(t, 3000, *out.MillisBehindLatest)
	out = f.get(out.NextShardIterator)
	assert.Equal(t, "01", joined(out.Records))
	assert.Equal(t, time.Hour.Milliseconds(), *out.MillisBehindLatest)
	assert.Equal(t, "2", joined(f.get(out.NextShardIterator).Records))
}

func TestEmptyAndCutBodies(t *testing.T) {
	f := start(t, unlimited, 1)
	f.put(3)
	iterator := f.iterator(shard0, oldest)
	f.Inject(fk.GetRecords, "", 1, fk.Fault{Body: fk.EmptyBody})
	out := f.get(iterator)
	assert.Nil(t, out.NextShardIterator)
	assert.Nil(t, out.MillisBehindLatest)

	f.Inject(fk.GetRecords, "", 1, fk.Fault{Body: fk.CutBody})
	_, err := f.tryGet(iterator)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

func TestStalledBodyLastsUntilTheClientGivesUp(t *testing.T) {
	for _, gzip := range []bool{false, true} {
		f := start(t, unlimited, 1)
		f.put(3)
		in := &kinesis.GetRecordsInput{ShardIterator: f.iterator(shard0, oldest)}
		f.Inject(fk.GetRecords, "", 1, fk.Fault{Body: fk.StallBody, Gzip: gzip})
		ctx, giveUp := context.WithCancel(t.Context())
		_, err := f.client.GetRecords(ctx, in, func(o *kinesis.Options) {
			client := o.HTTPClient
			o.HTTPClient = smithyhttp.ClientDoFunc(func(r *http.Request) (*http.Response, error) {
				resp, err := client.Do(r)
				require.NoError(t, err, "the headers arrive")
				assert.Equal(t, gzip, resp.Uncompressed)
				assert.Equal(t, 1, f.Connections())
				time.AfterFunc(10*time.Millisecond, giveUp)
				return resp, nil
			})
		})
		assert.ErrorIs(t, err, context.Canceled)
		f.eventually(func() bool { return f.Connections() == 0 })
	}
}

func TestHeldCallSeesWhatHappenedMeanwhile(t *testing.T) {
	f := start(t, unlimited, 1)
	iterator, release := f.iterator(shard0, oldest), make(chan struct{})
	f.Inject(fk.GetRecords, "", 1, fk.Fault{Hold: release})
	go func() {
		defer close(release)
		assert.Eventually(t, func() bool { return f.Count(fk.GetRecords, shard0) == 1 }, time.Minute, time.Millisecond)
		f.put(1)
	}()
	assert.Equal(t, "0", joined(f.get(iterator).Records))
}

func TestCloseEndsHeldCalls(t *testing.T) {
	f := start(t, unlimited, 1)
	f.Intercept(func(fk.Call) *fk.Fault {
		go f.Close()
		return &fk.Fault{Delay: time.Hour}
	})
	_, err := f.seek(shard0, oldest)
	assert.ErrorAs(t, err, new(*smithyhttp.RequestSendError))
}
