package schema_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/internal/spannertest"
)

func TestMain(m *testing.M) { spannertest.Main(m) }

var shop = map[schema.Dialect][]string{
	schema.GoogleSQL: {
		`CREATE TABLE Users (Id INT64 NOT NULL, Email STRING(40) NOT NULL, Tags ARRAY<STRING(5)>, Age INT64 DEFAULT (0),
			Twice INT64 AS (Id * 2) STORED, Seen TIMESTAMP OPTIONS (allow_commit_timestamp = true)) PRIMARY KEY (Id)`,
		`CREATE UNIQUE INDEX ByEmail ON Users (Email) STORING (Age)`,
		`CREATE TABLE Posts (Id INT64 NOT NULL, N INT64 NOT NULL) PRIMARY KEY (Id, N DESC), INTERLEAVE IN PARENT Users`,
		`CREATE SCHEMA sales`,
		`CREATE TABLE sales.Orders (Id INT64 NOT NULL, UserId INT64, FOREIGN KEY (UserId) REFERENCES Users (Id)) PRIMARY KEY (Id)`,
		`CREATE TABLE sales.Lines (Id INT64 NOT NULL, N INT64 NOT NULL) PRIMARY KEY (Id, N), INTERLEAVE IN PARENT sales.Orders`,
		`CREATE TABLE Mails (Email STRING(40) NOT NULL, FOREIGN KEY (Email) REFERENCES Users (Email),
			OrderId INT64, FOREIGN KEY (OrderId) REFERENCES sales.Orders (Id)) PRIMARY KEY (Email)`,
		`CREATE VIEW Ids SQL SECURITY INVOKER AS SELECT Users.Id FROM Users`,
	},
	schema.PostgreSQL: {
		`CREATE TABLE users (id bigint PRIMARY KEY, email varchar(40) NOT NULL, tags varchar(5)[], age bigint DEFAULT 0,
			twice bigint GENERATED ALWAYS AS (id * 2) STORED, seen spanner.commit_timestamp)`,
		`CREATE UNIQUE INDEX byemail ON users (email) INCLUDE (age)`,
		`CREATE TABLE posts (id bigint, n bigint, PRIMARY KEY (id, n)) INTERLEAVE IN PARENT users`,
		`CREATE SCHEMA sales`,
		`CREATE TABLE sales.orders (id bigint PRIMARY KEY, userid bigint REFERENCES users (id))`,
		`CREATE TABLE sales.lines (id bigint, n bigint, PRIMARY KEY (id, n)) INTERLEAVE IN PARENT sales.orders`,
		`CREATE TABLE mails (email varchar(40) PRIMARY KEY REFERENCES users (email), orderid bigint REFERENCES sales.orders (id))`,
		`CREATE VIEW ids SQL SECURITY INVOKER AS SELECT users.id FROM users`,
	},
}

func TestLoad(t *testing.T) {
	for dialect, create := range map[schema.Dialect]func(testing.TB, ...string) *spannertest.DB{
		schema.GoogleSQL: spannertest.New, schema.PostgreSQL: spannertest.NewPostgres,
	} {
		t.Run(dialect.String(), func(t *testing.T) {
			db := create(t, shop[dialect]...)
			s, err := schema.Load(t.Context(), db.Client)
			require.NoError(t, err)
			assert.Equal(t, dialect, s.Dialect)
			require.Len(t, s.Tables, 5)
			assert.Nil(t, s.Table("Ids"), "a view")

			users, posts, orders := s.Table("USERS"), s.Table("posts"), s.Table("Sales.Orders")
			require.NotNil(t, orders)
			assert.Zero(t, db.Count(dialect.Quote(orders.Name)))
			email, tags := users.Column("email"), users.Column("tags")
			assert.Equal(t, []any{schema.String, 40, false}, []any{email.Kind, email.Length, email.Nullable})
			assert.Equal(t, []any{schema.String, 5, true, true}, []any{tags.Kind, tags.Length, tags.Array, tags.Nullable})
			for _, c := range users.Columns {
				assert.Equal(t, c == users.Column("age"), c.HasDefault, c.Name)
				assert.Equal(t, c == users.Column("twice"), c.Generated, c.Name)
				assert.Equal(t, c == users.Column("seen"), c.CommitTimestamp, c.Name)
			}
			assert.Equal(t, []schema.KeyPart{
				{Column: posts.Columns[0]}, {Column: posts.Columns[1], Descending: dialect == schema.GoogleSQL},
			}, posts.Key)
			assert.Same(t, users, posts.Root())
			assert.Same(t, orders, s.Table("sales.lines").Parent)
			assert.Equal(t, []*schema.Table{users, posts}, users.Family())
			assert.Equal(t, []*schema.Table{users}, orders.References)
			assert.ElementsMatch(t, []*schema.Table{orders, s.Table("mails")}, users.ReferencedBy)
			assert.Equal(t, []*schema.Table{s.Table("mails")}, orders.ReferencedBy)
			assert.True(t, users.Indexes[0].Unique || users.Indexes[1].Unique)
			assert.Equal(t, 2, orders.DeleteCells(), "the foreign key's index")

			again, err := schema.Load(t.Context(), db.Client)
			require.NoError(t, err)
			assert.True(t, s.Equal(again))
			db.DDL("ALTER TABLE " + posts.Name + " ADD COLUMN day date")
			again, err = schema.Load(t.Context(), db.Client)
			require.NoError(t, err)
			assert.False(t, s.Equal(again))
			assert.Equal(t, schema.Date, again.Table("posts").Column("day").Kind)
		})
	}
}

func TestParseType(t *testing.T) {
	for declared, want := range map[string]schema.Type{
		"STRING(MAX)":                        {Kind: schema.String},
		"ARRAY<BYTES(16)>":                   {Kind: schema.Bytes, Array: true, Length: 16},
		"ARRAY<FLOAT32>(vector_length=>128)": {Kind: schema.Float32, Array: true},
		"ARRAY<PROTO<shop.Order>>":           {Kind: schema.Bytes, Array: true},
		"ENUM<shop.Kind>":                    {Kind: schema.Int64},
		"TOKENLIST":                          {},
		"character varying(7)[]":             {Kind: schema.String, Array: true, Length: 7},
		"real[] vector length 3":             {Kind: schema.Float32, Array: true},
		"timestamp with time zone":           {Kind: schema.Timestamp},
	} {
		want.Declared = declared
		assert.Equal(t, want, schema.ParseType(declared))
	}
}

func TestWriteCells(t *testing.T) {
	id, a, b := &schema.Column{Name: "Id"}, &schema.Column{Name: "A"}, &schema.Column{Name: "B"}
	table := &schema.Table{
		Columns: []*schema.Column{id, a, b},
		Key:     []schema.KeyPart{{Column: id}},
		Indexes: []schema.Index{{Columns: []*schema.Column{b}}},
	}
	assert.Equal(t, 2, table.WriteCells([]*schema.Column{id, a}, false))
	assert.Equal(t, 3, table.WriteCells([]*schema.Column{id, a}, true))
	assert.Equal(t, 3, table.WriteCells([]*schema.Column{id, b}, false))
	b.HasDefault = true
	assert.Equal(t, 5, table.WriteCells([]*schema.Column{id, a}, true))
}

func TestQuote(t *testing.T) {
	assert.Equal(t, "`s`.`a\\`b`", schema.GoogleSQL.Quote("s.a`b"))
	assert.Equal(t, `"s"."a""b"`, schema.PostgreSQL.Quote(`s.a"b`))
}
