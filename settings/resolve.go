package settings

import (
	"cmp"
	"os"
	"regexp"
	"strings"
	"time"
)

// Resolve checks the settings and returns them with the defaults that depend on other settings filled
// in, and with RECORD_MAPPING_FILE read into Record.Mapping. The error is an [*Error].
func (s Settings) Resolve(needs Need) (Settings, error) {
	wrong := &Error{}
	if s.check(needs, wrong); wrong.orNil() != nil {
		return s, wrong
	}
	if s.Record.MappingFile != "" {
		text, err := os.ReadFile(s.Record.MappingFile)
		if err != nil {
			wrong.add("RECORD_MAPPING_FILE", "%v", err)
		} else if len(strings.TrimSpace(string(text))) == 0 {
			wrong.add("RECORD_MAPPING_FILE", "%s is empty", s.Record.MappingFile)
		}
		s.Record.Mapping = string(text)
	}

	k := &s.Kinesis
	k.InitialPosition = cmp.Or(k.InitialPosition, k.impliedPosition(), TrimHorizon)
	k.RateLimitPolicy = cmp.Or(k.RateLimitPolicy, k.impliedRateLimitPolicy(), Adaptive)
	if k.RateLimitPolicy == Fixed {
		k.RateLimit = cmp.Or(k.RateLimit, time.Second)
	}
	s.Spanner.Endpoint, _ = s.Spanner.address()
	if s.Spanner.EmulatorHost != "" {
		s.Spanner.MaxConcurrentCommits = cmp.Or(s.Spanner.MaxConcurrentCommits, 1)
	}
	s.Spanner.MaxConcurrentCommits = cmp.Or(s.Spanner.MaxConcurrentCommits, 16)
	streamName := k.Stream[strings.LastIndexByte(k.Stream, '/')+1:]
	s.Pipeline.Name = cmp.Or(s.Pipeline.Name, streamName)
	return s, wrong.orNil()
}

// Bounded reports whether the run ends by itself.
func (k Kinesis) Bounded() bool {
	return k.MaxNumRecords > 0 || k.MaxReadTime > 0 || k.StopWhenCaughtUp
}

func (k Kinesis) impliedPosition() Position {
	if k.InitialTimestamp.IsZero() {
		return ""
	}
	return AtTimestamp
}

func (k Kinesis) impliedRateLimitPolicy() RateLimitPolicy {
	switch {
	case k.RateLimitFile != "":
		return Dynamic
	case k.RateLimit != 0:
		return Fixed
	}
	return ""
}

var endpointPattern = regexp.MustCompile(`(?i)^(?:https://|dns:///)?([\w.-]+|\[[\da-f:.]+\])(:\d{1,5})?/?$`)

// address returns the endpoint as the host:port that gRPC needs.
func (s Spanner) address() (hostPort string, ok bool) {
	parts := endpointPattern.FindStringSubmatch(s.Endpoint)
	if parts == nil {
		return "", s.Endpoint == ""
	}
	return strings.ToLower(parts[1]) + cmp.Or(parts[2], ":443"), true
}
