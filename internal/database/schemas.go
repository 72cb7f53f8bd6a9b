package database

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/googleapis/gax-go/v2"

	"github.com/kinespan/kinespan/internal/schema"
)

// schemaPause keeps a run of bad events from turning into a run of schema queries.
const schemaPause = 100 * time.Millisecond

// Schemas keeps the database's schema. It returns the same pointer for as long as nothing changes.
type Schemas struct {
	db      *DB
	loading chan struct{} // holds a token while a load runs
	latest  atomic.Pointer[loadedSchema]
}

type loadedSchema struct {
	*schema.Schema
	began time.Time
}

// NewSchemas returns a cache that has loaded nothing yet.
func NewSchemas(db *DB) *Schemas {
	s := &Schemas{db: db, loading: make(chan struct{}, 1)}
	s.latest.Store(&loadedSchema{})
	return s
}

// Since returns the schema as it stood at t or later. Callers share loads.
func (s *Schemas) Since(ctx context.Context, t time.Time) (*schema.Schema, error) {
	if latest := s.latest.Load(); latest.began.After(t) {
		return latest.Schema, nil
	}
	select {
	case s.loading <- struct{}{}:
		defer func() { <-s.loading }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	latest := s.latest.Load()
	if latest.began.After(t) {
		return latest.Schema, nil
	}
	if gax.Sleep(ctx, time.Until(latest.began.Add(schemaPause))) != nil {
		return nil, context.Cause(ctx)
	}
	var next loadedSchema
	err := s.db.Read(ctx, func(ctx context.Context) (err error) {
		next.began = time.Now()
		next.Schema, err = schema.Load(ctx, s.db.Client)
		return err
	})
	if err != nil {
		return nil, err
	}
	if latest.Schema != nil && latest.Equal(next.Schema) {
		next.Schema = latest.Schema
	}
	s.latest.Store(&next)
	return next.Schema, nil
}
