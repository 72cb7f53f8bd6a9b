package cli

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/kinespan/kinespan/reader"
	"github.com/kinespan/kinespan/settings"
)

// OpenStream opens the stream that the settings name, and changes nothing.
func OpenStream(ctx context.Context, s settings.Kinesis) (*reader.Stream, error) {
	client, err := reader.NewClient(ctx, s)
	if err != nil {
		return nil, err
	}
	return reader.Open(ctx, client, reader.Options{Kinesis: s})
}

var shardName = regexp.MustCompile(`(?i)^(?:shardid-)?(\d{1,12})$`)

// ShardID returns the id of a shard that was typed as its id, in any case, or as its number.
func ShardID(text string) string {
	text = strings.TrimSpace(text)
	if match := shardName.FindStringSubmatch(text); match != nil {
		return fmt.Sprintf("shardId-%012s", match[1])
	}
	return text
}
