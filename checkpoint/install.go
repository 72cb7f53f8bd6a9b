package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/googleapis/gax-go/v2"
	"google.golang.org/grpc/codes"

	"github.com/kinespan/kinespan/internal/database"
	"github.com/kinespan/kinespan/internal/schema"
)

// installTime is how long Spanner may refuse to create the tables while other schema changes are under way.
const installTime = 10 * time.Minute

var concurrentChange = regexp.MustCompile(`(?i)concurrent|in progress|pending|too many|duplicate name`)

// Installed reports whether a schema has all the state tables.
func Installed(current *schema.Schema) bool {
	return !slices.ContainsFunc(tables, func(t tableDefinition) bool { return current.Table(t.name) == nil })
}

// Install creates the state tables that are missing. Workers that do so at once share one schema change.
func Install(ctx context.Context, db *database.DB, schemas *database.Schemas) error {
	current, err := schemas.Since(ctx, time.Time{})
	if err != nil || Installed(current) {
		return err
	}
	began, pauses := time.Now(), gax.Backoff{Initial: 200 * time.Millisecond, Max: 15 * time.Second}
	for attempt := 1; ; {
		id := fmt.Sprintf("kinespan_%s_%d", began.UTC().Format("2006010215"), attempt)
		failure := db.Retry(ctx, func() error { return db.UpdateDDL(ctx, id, DDL(current.Dialect)) })
		if current, err = schemas.Since(ctx, time.Now()); err != nil || Installed(current) {
			return err // whoever has created them
		}
		switch {
		case failure == nil:
			return errors.New("the state tables exist, but SPANNER_DATABASE_ROLE may not see them; grant it SELECT, INSERT, UPDATE and DELETE on kinespan_*")
		case errors.Is(failure, database.ErrOthersChange):
			attempt++
		case time.Since(began) < installTime && mayPass(failure):
			if err := gax.Sleep(ctx, pauses.Pause()); err != nil {
				return err
			}
		default:
			return fmt.Errorf("create the state tables: %w; or have an administrator run the statements that `kinespan ddl` prints", failure)
		}
	}
}

// mayPass reports whether other schema changes may be why one was refused. Spanner's words are no contract,
// so they are needed only where its code is not the usual one.
func mayPass(err error) bool {
	code := database.Refusal(err)
	return code == codes.FailedPrecondition || code != codes.OK && concurrentChange.MatchString(err.Error())
}
