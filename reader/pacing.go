package reader

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/kinespan/kinespan/ratelimit"
	"github.com/kinespan/kinespan/settings"
)

// rateLimiter returns the policy that the settings choose.
func rateLimiter(s settings.Kinesis, log *zap.Logger) (ratelimit.Factory, error) {
	switch unset := s.RateLimitPolicy == ""; {
	case s.RateLimitPolicy == settings.Dynamic, unset && s.RateLimitFile != "":
		delay, err := readDelay(s.RateLimitFile)
		if err != nil {
			return nil, err
		}
		file := &delayFile{path: s.RateLimitFile, log: log, delay: delay, read: time.Now()}
		return ratelimit.Dynamic(file.current), nil
	case s.RateLimitPolicy == settings.Fixed, unset && s.RateLimit != 0:
		return ratelimit.Fixed(cmp.Or(s.RateLimit, time.Second)), nil
	case s.RateLimitPolicy == settings.NoRateLimit:
		return ratelimit.None(), nil
	}
	return ratelimit.Adaptive(), nil
}

// delayFile holds the delay between polls for all shards. It is read at most once a second.
type delayFile struct {
	path string
	log  *zap.Logger

	mu     sync.Mutex
	read   time.Time
	delay  time.Duration
	broken bool
}

func (f *delayFile) current() time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.read) < time.Second {
		return f.delay
	}
	delay, err := readDelay(f.path)
	switch {
	case err != nil && !f.broken:
		f.log.Warn("keeping the last delay between polls", zap.Duration("delay", f.delay), zap.Error(err))
	case err == nil && delay != f.delay:
		f.log.Info("the delay between polls has changed", zap.Duration("delay", delay))
		f.delay = delay
	}
	f.read, f.broken = time.Now(), err != nil
	return f.delay
}

func readDelay(path string) (time.Duration, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return 0, fmt.Errorf("KINESIS_RATE_LIMIT_FILE: %w", err)
	}
	text := strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff"))
	delay, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	if err != nil || delay < 0 {
		return 0, fmt.Errorf("KINESIS_RATE_LIMIT_FILE: %s must hold one delay with its unit, such as 500ms or 2s", path)
	}
	return delay, nil
}
