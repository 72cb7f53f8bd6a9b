// Package cli is what the commands around the daemon share: reaching a pipeline's state, reading times as
// people type them, asking before a change, and printing text that others wrote.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/internal/database"
	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/mapping"
	"github.com/kinespan/kinespan/settings"
)

// firstContact is how long a person waits to hear that Spanner cannot be reached. Once it has answered,
// a command rides out failures as the daemon does.
const firstContact = 20 * time.Second

// Database is the database that the settings name, and their pipeline's state in it.
type Database struct {
	*database.DB
	// Schema is as it stood at the time of connecting.
	Schema *schema.Schema
	Store  *checkpoint.Store
	name   string
}

// Dial returns a database whose warnings go to standard error. It makes no call yet. The settings must be resolved.
func Dial(ctx context.Context, s settings.Spanner) (*database.DB, error) {
	encoder := zapcore.NewConsoleEncoder(zapcore.EncoderConfig{MessageKey: "message", NameKey: "name", ConsoleSeparator: " "})
	log := zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), zap.WarnLevel)).Named("kinespan:")
	client, err := database.NewClient(ctx, s, log)
	if err != nil {
		return nil, err
	}
	return database.New(client, s, log), nil
}

// FirstContact bounds a command's first calls, which would be repeated for minutes against a wrong endpoint.
func FirstContact(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, firstContact,
		fmt.Errorf("no answer from Spanner in %v; check the network, SPANNER_ENDPOINT and SPANNER_EMULATOR_HOST", firstContact))
}

// Connect is [Dial], and reads the schema. It changes nothing.
func Connect(ctx context.Context, s settings.Settings) (*Database, error) {
	db, err := Dial(ctx, s.Spanner)
	if err != nil {
		return nil, err
	}
	d := &Database{DB: db, Store: checkpoint.NewStore(db, s.Pipeline.Name), name: s.Pipeline.Name}
	ctx, cancel := FirstContact(ctx)
	defer cancel()
	if d.Schema, err = database.NewSchemas(db).Since(ctx, time.Time{}); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// ConnectPipeline is [Connect] for a command that is of no use until the pipeline has run.
func ConnectPipeline(ctx context.Context, s settings.Settings) (*Database, error) {
	d, err := Connect(ctx, s)
	if err != nil {
		return nil, err
	}
	if _, err := d.Pipeline(ctx); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// Pipeline returns the stored pipeline. The error is [checkpoint.ErrNoPipeline] also if there are no state tables.
func (d *Database) Pipeline(ctx context.Context) (p checkpoint.Pipeline, err error) {
	switch {
	case checkpoint.Installed(d.Schema):
		p, err = d.Store.Pipeline(ctx)
	case slices.ContainsFunc(d.Schema.Tables, func(t *schema.Table) bool { return strings.HasPrefix(t.Name, "kinespan_") }):
		err = errors.New("some of the state tables (kinespan_*) are missing; the statements that `kinespan ddl` prints create them again, empty")
	default:
		err = checkpoint.ErrNoPipeline
	}
	if errors.Is(err, checkpoint.ErrNoPipeline) {
		err = fmt.Errorf("%s: %w", d.name, err)
	}
	return p, err
}

// Plan compiles the settings' mapping against the schema.
func (d *Database) Plan(s settings.Settings) (*mapping.Plan, error) {
	return mapping.Compile(mapping.Options{Record: s.Record, Table: s.Spanner.Table, Mode: s.Spanner.WriteMode}, d.Schema)
}

// Close closes the client.
func (d *Database) Close() { d.Client.Close() }
