package database

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/googleapis/gax-go/v2/apierror"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Spanner's errors fall in three classes. Passing ones are retried. A commit's refusal may be an
// event's fault. All others are the set-up's, and end the run.

var (
	// lostTransaction is how the emulator reports an abort between transactions of one client.
	lostTransaction = regexp.MustCompile(`(?i)^(invalid transaction id|transaction not found)`)
	missingResource = regexp.MustCompile(`(?i)^(database|instance|session) not found`)
)

// Passing reports whether the same call may succeed later. A commit that failed so may have landed, or
// may yet.
func Passing(err error) bool {
	switch code(err) {
	case codes.Unavailable, codes.Aborted, codes.DeadlineExceeded, codes.ResourceExhausted,
		codes.Internal, codes.Unknown, codes.Canceled:
		return true
	case codes.FailedPrecondition, codes.NotFound:
		return lostTransaction.MatchString(Description(err))
	}
	return false
}

// Refusal returns the code of an error with which Spanner may refuse a commit's rows, or else OK. A
// changed schema gives the same codes, so the caller must rule that out before it blames an event.
func Refusal(err error) codes.Code {
	switch c := code(err); c {
	case codes.AlreadyExists, codes.NotFound, codes.FailedPrecondition, codes.OutOfRange, codes.InvalidArgument:
		if !Passing(err) && !missingResource.MatchString(Description(err)) {
			return c
		}
	}
	return codes.OK
}

// Description returns Spanner's own words for an error. For a refusal they can hold values of the row.
func Description(err error) string {
	if cause, ok := errors.AsType[*apierror.APIError](err); ok {
		return cause.GRPCStatus().Message()
	}
	return err.Error()
}

// withoutValues describes a passing error. Only those of the connection keep their text: that of an abort, for
// one, holds the key that was fought over.
func withoutValues(err error) string {
	switch code(err) {
	case codes.Unavailable, codes.DeadlineExceeded, codes.ResourceExhausted, codes.Unauthenticated:
		return withRemedy(err).Error()
	}
	return code(err).String()
}

// code returns OK for an error that is not from a call to Spanner.
func code(err error) codes.Code {
	if s, ok := status.FromError(err); ok {
		return s.Code()
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return codes.DeadlineExceeded
	}
	return codes.OK
}

func withRemedy(err error) error {
	switch c := code(err); {
	case c == codes.PermissionDenied:
		return fmt.Errorf("%w; grant roles/spanner.databaseUser on the database, and check SPANNER_DATABASE_ROLE", err)
	case c == codes.Unauthenticated:
		return fmt.Errorf("%w; check the pod's workload identity or GOOGLE_APPLICATION_CREDENTIALS", err)
	case c == codes.NotFound && missingResource.MatchString(Description(err)):
		return fmt.Errorf("%w; check that SPANNER_DATABASE names a database that exists", err)
	}
	return err
}
