package pipeline

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/kinespan/kinespan/internal/database"
	"github.com/kinespan/kinespan/mapping"
	"github.com/kinespan/kinespan/settings"
)

// plans compiles the mapping anew whenever the schema has changed.
type plans struct {
	schemas *database.Schemas
	options mapping.Options

	mu     sync.Mutex
	latest *mapping.Plan
}

// first returns the plan to start with. A mapping that does not compile is a wrong setting, but a table that
// is missing may yet be created.
func (p *plans) first(ctx context.Context) (*mapping.Plan, error) {
	if _, err := p.schemas.Since(ctx, time.Time{}); err != nil {
		return nil, err
	}
	plan, err := p.since(ctx, time.Time{})
	if err == nil || p.options.Mapping == "" || errors.Is(err, mapping.ErrNoTable) {
		return plan, err
	}
	variable := "RECORD_MAPPING"
	if p.options.MappingFile != "" {
		variable = "RECORD_MAPPING_FILE"
	}
	wrong := new(settings.Error)
	for fault := range strings.SplitSeq(err.Error(), "\n") {
		if !strings.HasPrefix(fault, variable) {
			fault = variable + ": " + fault
		}
		wrong.Problems = append(wrong.Problems, fault)
	}
	return nil, wrong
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
