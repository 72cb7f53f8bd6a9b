package pipeline

import (
	"context"
	"sync"
	"time"

	"github.com/kinespan/kinespan/internal/database"
	"github.com/kinespan/kinespan/mapping"
)

// plans compiles the mapping anew whenever the schema has changed.
type plans struct {
	schemas *database.Schemas
	options mapping.Options

	mu     sync.Mutex
	latest *mapping.Plan
}

// since returns the plan for the schema as it stood at t or later.
func (p *plans) since(ctx context.Context, t time.Time) (*mapping.Plan, error) {
	current, err := p.schemas.Since(ctx, t)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.latest == nil || p.latest.Schema() != current {
		plan, err := mapping.Compile(p.options, current)
		if err != nil {
			return nil, err
		}
		p.latest = plan
	}
	return p.latest, nil
}
