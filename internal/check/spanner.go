package check

import (
	"context"
	"errors"
	"strings"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/internal/cli"
)

func (c *checker) checkDatabase(ctx context.Context) {
	var err error
	if c.db, err = cli.Connect(ctx, c.settings); err != nil {
		c.say(fail, "database", "%v", err)
		for _, name := range []string{"permissions", "schema", "mapping", "state"} {
			c.say(skip, name, "needs the database")
		}
		return
	}
	access := "with Google's default credentials"
	if c.settings.Spanner.EmulatorHost != "" {
		access = "on an emulator"
	}
	c.say(pass, "database", "%s, %s, %s", c.settings.Spanner.Database, c.db.Schema.Dialect, access)
}

func (c *checker) checkSchema(context.Context) {
	if c.db == nil {
		return
	}
	state := "the first start creates the state tables"
	if checkpoint.Installed(c.db.Schema) {
		state = "the state tables exist"
	}
	name := c.settings.Spanner.Table
	switch table := c.db.Schema.Table(name); {
	case name == "":
		c.say(pass, "schema", "%s", state)
	case table == nil:
		c.say(fail, "schema", "the database has no table %s; `kinespan ddl --infer` proposes one", name)
	default:
		c.say(pass, "schema", "%s has %s and the key (%s); %s", table.Name, cli.Count(len(table.Columns), "column"), strings.Join(table.KeyNames(), ", "), state)
	}
}

func (c *checker) checkMapping(context.Context) {
	if c.db == nil {
		return
	}
	var err error
	if c.plan, err = c.db.Plan(c.settings); err != nil {
		c.say(fail, "mapping", "%v", err)
		return
	}
	var tables []string
	for _, table := range c.plan.Tables() {
		tables = append(tables, table.Name)
	}
	if len(tables) == 0 {
		tables = []string{"the tables that the events name"}
	}
	how := "fields fill columns by name, in"
	if c.settings.Record.Mapping != "" {
		how = "routes write"
	}
	c.say(pass, "mapping", "%s %s", how, strings.Join(tables, ", "))
}

// checkState finds what would make a start refuse the stored positions.
func (c *checker) checkState(ctx context.Context) {
	if c.db == nil {
		return
	}
	if c.stream == nil || c.plan == nil {
		c.say(skip, "state", "needs the stream and the mapping")
		return
	}
	name, info := c.settings.Pipeline.Name, c.stream.Info()
	stored, err := c.db.Pipeline(ctx)
	if errors.Is(err, checkpoint.ErrNoPipeline) {
		c.say(pass, "state", "pipeline %s has never run, and will start at %s", name, c.settings.Kinesis.InitialPosition)
		return
	}
	var shards []checkpoint.Shard
	if err == nil {
		err = stored.Admits(checkpoint.Pipeline{StreamARN: info.ARN, StreamCreated: info.Created, Table: c.settings.Spanner.Table})
	}
	if err == nil {
		shards, err = c.db.Store.Shards(ctx)
	}
	for _, shard := range shards {
		if err == nil && shard.State == checkpoint.Ready {
			err = shard.CheckLayout(checkpoint.Layout{Format: string(c.settings.Record.Format), Keys: c.plan.Keys()})
		}
	}
	if err != nil {
		c.say(fail, "state", "%v", err)
		return
	}
	c.say(pass, "state", "pipeline %s resumes from its stored positions", name)
}
