package settings

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/caarlos0/env/v11"

	"github.com/kinespan/kinespan/internal/suggest"
)

// Error lists wrong settings. Each problem starts with the name of its variable.
type Error struct{ Problems []string }

func (e *Error) Error() string { return "wrong settings:\n  " + strings.Join(e.Problems, "\n  ") }

func (e *Error) add(name, format string, args ...any) {
	known := func(problem string) bool { return strings.HasPrefix(problem, name+": ") }
	if !slices.ContainsFunc(e.Problems, known) { // the first problem is the cause of any others
		e.Problems = append(e.Problems, name+": "+fmt.Sprintf(format, args...))
	}
}

func (e *Error) orNil() error {
	if len(e.Problems) == 0 {
		return nil
	}
	return e
}

// Need says which of the required settings a job requires.
type Need uint8

// The needs, which may be combined with |.
const (
	NeedStream   Need = 1 << iota // KINESIS_STREAM
	NeedDatabase                  // SPANNER_DATABASE
	NeedTable                     // SPANNER_TABLE, unless a mapping or the format names the tables
	NeedName                      // PIPELINE_NAME or KINESIS_STREAM
)

// Default returns the settings of an empty environment.
func Default() Settings {
	s, _ := parse(map[string]string{}) // the defaults are constants, and tested
	return s
}

// FromEnv is [Parse] of the process's environment.
func FromEnv(needs Need) (Settings, error) { return Parse(os.Environ(), needs) }

// Parse reads settings from NAME=value pairs. An empty variable counts as unset. The error is an
// [*Error] with all that is wrong, variables that are a slip of the finger away from a setting included.
func Parse(environ []string, needs Need) (Settings, error) {
	wrong := &Error{}
	given, good := variables(environ), map[string]string{}
	for _, name := range names() {
		if given[name] == "" {
			continue
		}
		// One at a time, because the library's errors name Go fields, not variables.
		if _, err := parse(map[string]string{name: given[name]}); err == nil {
			good[name] = given[name]
		} else if cause, ok := errors.AsType[env.ParseError](err); ok {
			wrong.add(name, "%v", cause.Err)
		}
	}
	for _, name := range strangers(given) {
		if meant := suggest.Nearest(name, names(), 2); ourPrefix.MatchString(meant) && given[meant] == "" {
			wrong.add(name, "no such setting; did you mean %s?", meant)
		}
	}
	s, err := parse(good)
	if err != nil {
		return s, err
	}
	// For these, zero stands for "unset" in Go, and so must not be what the user asked for.
	for name, zero := range map[string]bool{
		"KINESIS_MAX_NUM_RECORDS":        s.Kinesis.MaxNumRecords == 0,
		"KINESIS_MAX_READ_TIME":          s.Kinesis.MaxReadTime == 0,
		"KINESIS_RATE_LIMIT":             s.Kinesis.RateLimit == 0,
		"SPANNER_MAX_CONCURRENT_COMMITS": s.Spanner.MaxConcurrentCommits == 0,
	} {
		if zero && good[name] != "" {
			wrong.add(name, "must be above 0, or unset")
		}
	}
	s.check(needs, wrong)
	slices.Sort(wrong.Problems)
	return s, wrong.orNil()
}

// Unknown returns a warning for each variable that looks like a setting but is none. These are no
// errors, because the SDKs and Kubernetes set variables with the same prefixes.
func Unknown(environ []string) []string {
	var warnings []string
	for _, name := range strangers(variables(environ)) {
		edits := 1
		if ourPrefix.MatchString(name) {
			edits = len(name) / 3
		}
		if meant := suggest.Nearest(name, names(), edits); meant != "" {
			warnings = append(warnings, fmt.Sprintf("%s is no setting; did you mean %s?", name, meant))
		}
	}
	return warnings
}

var (
	ourPrefix   = regexp.MustCompile(`^(KINESIS|SPANNER|RECORD|PIPELINE)_`)
	serviceLink = regexp.MustCompile(`_(PORT|SERVICE_HOST)(_|$)`)
)

func parse(environment map[string]string) (Settings, error) {
	return env.ParseAsWithOptions[Settings](env.Options{Environment: environment, FuncMap: parsers})
}

// variables returns the variables that are set, without the white space that editors and secrets add.
func variables(environ []string) map[string]string {
	set := map[string]string{}
	for name, value := range env.ToMap(environ) {
		switch trimmed := strings.TrimSpace(strings.TrimPrefix(value, "\ufeff")); {
		case trimmed == "":
		case name == "RECORD_MAPPING": // YAML minds its indentation
			set[name] = value
		default:
			set[name] = trimmed
		}
	}
	return set
}

func names() []string {
	fields, _ := env.GetFieldParams(&Settings{}) // fails only for a wrong tag
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Key
	}
	return names
}

// strangers returns the given variables that are neither settings nor Kubernetes's service links.
func strangers(given map[string]string) []string {
	known := names()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(given)), func(name string) bool {
		return slices.Contains(known, name) || serviceLink.MatchString(name)
	})
}
