package spannerproxy

import (
	"encoding/base64"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"
)

// Spanner's limits.
const (
	maxMutations   = 80_000
	maxCommitBytes = 100 << 20
	maxCommitDelay = 500 * time.Millisecond
	maxTagLength   = 50
	maxJSONDepth   = 80
)

// SetMaxMutations changes a commit's limit from 80,000 mutations. Each column
// of a written row counts once, and once more for each secondary index that
// holds it; generated and defaulted columns count even when left out. A deleted
// key or range counts once, and once more for each of the table's indexes.
// DML, cascades and the rows inside a range are not counted.
func (p *Proxy) SetMaxMutations(n int) { p.maxMutations.Store(int64(n)) }

// SetMaxCommitBytes changes a commit's limit from 100 MiB of written values,
// their copies in secondary indexes included.
func (p *Proxy) SetMaxCommitBytes(n int) { p.maxCommitBytes.Store(int64(n)) }

// checkTags refuses what Spanner's API documents as no legal tag.
func checkTags(call Call) error {
	for _, tag := range []string{call.TransactionTag, call.RequestTag} {
		if len(tag) > maxTagLength || strings.ContainsFunc(tag, func(r rune) bool { return r < ' ' || r > '~' }) {
			return status.Errorf(codes.InvalidArgument, "Tag %q is not at most %d printable ASCII characters.", tag, maxTagLength)
		}
	}
	return nil
}

var (
	stringLiteral     = regexp.MustCompile(`'[^']*'`)
	informationSchema = regexp.MustCompile("(?i)\\binformation_schema[`\"]?\\s*\\.")
)

func checkReadWriteStatement(stmt statement) error {
	text := stringLiteral.ReplaceAllString(sqlOf(stmt), "")
	if read, ok := stmt.(*spannerpb.ReadRequest); ok {
		text = read.GetTable()
	}
	if informationSchema.MatchString(text) {
		return status.Error(codes.InvalidArgument, "Unsupported concurrency mode in query using INFORMATION_SCHEMA.")
	}
	return nil
}

// checkCommit returns the commit's count of mutations, or the limit that it breaks.
func (p *Proxy) checkCommit(s schema, req *spannerpb.CommitRequest) (int, error) {
	if delay := req.GetMaxCommitDelay().AsDuration(); delay < 0 || delay > maxCommitDelay {
		return 0, status.Errorf(codes.InvalidArgument, "max_commit_delay must be between 0 and %v.", maxCommitDelay)
	}
	var total cost
	for _, m := range req.GetMutations() {
		t := s.table(TableOf(m))
		if write := WriteOf(m); write == nil {
			total.addDelete(t, m.GetDelete().GetKeySet())
		} else if err := total.addWrite(t, write); err != nil {
			return 0, err
		}
	}
	if limit := int(p.maxMutations.Load()); total.cells > limit {
		return 0, status.Errorf(codes.InvalidArgument, "The transaction contains too many mutations: %d. (Maximum number: %d)", total.cells, limit)
	}
	if limit := int(p.maxCommitBytes.Load()); total.bytes > limit {
		return 0, status.Errorf(codes.InvalidArgument, "The transaction exceeds the maximum total bytes-size: %d. (Maximum size: %d)", total.bytes, limit)
	}
	return total.cells, nil
}

type cost struct{ cells, bytes int }

func (c *cost) addDelete(t table, keys *spannerpb.KeySet) {
	c.cells += max(1, len(keys.GetKeys())+len(keys.GetRanges())) * (1 + len(t.indexes))
}

func (c *cost) addWrite(t table, write *spannerpb.Mutation_Write) error {
	names, rows := write.GetColumns(), write.GetValues()
	for name, col := range t.columns {
		if col.derived && !slices.ContainsFunc(names, func(written string) bool { return strings.EqualFold(written, name) }) {
			c.cells += len(rows) * (1 + col.indexes)
		}
	}
	for i, name := range names {
		col := t.columns[strings.ToLower(name)]
		c.cells += len(rows) * (1 + col.indexes)
		for _, row := range rows {
			if i >= len(row.GetValues()) {
				continue // the emulator refuses a short row
			}
			size, ok := measure(row.GetValues()[i], col.kind)
			if !ok {
				return status.Errorf(codes.FailedPrecondition, "Invalid value for column %s in table %s: Expected JSON.", name, write.GetTable())
			}
			c.bytes += size * (1 + col.indexes)
		}
	}
	return nil
}

// measure returns roughly the stored size of v, and false for JSON past Spanner's limits.
func measure(v *structpb.Value, kind columnKind) (size int, ok bool) {
	switch v := v.GetKind().(type) {
	case *structpb.Value_StringValue:
		if kind == bytesColumn {
			return base64.StdEncoding.DecodedLen(len(v.StringValue)), true
		}
		return len(v.StringValue), kind == otherColumn || jsonFits(v.StringValue, kind)
	case *structpb.Value_ListValue:
		for _, element := range v.ListValue.GetValues() {
			n, ok := measure(element, kind)
			if !ok {
				return 0, false
			}
			size += n
		}
		return size, true
	case *structpb.Value_NumberValue:
		return 8, true
	default:
		return 1, true
	}
}

// jsonFits checks depth and numbers, and leaves syntax to the emulator.
func jsonFits(text string, kind columnKind) bool {
	decoder := jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return true
		}
		if decoder.StackDepth() > maxJSONDepth || kind == jsonColumn && token.Kind() == '0' && !roundTrips(token.String()) {
			return false
		}
	}
}

// roundTrips reports whether number is a 64-bit integer, or has the value of
// the shortest text of the nearest double.
func roundTrips(number string) bool {
	if n, ok := new(big.Int).SetString(number, 10); ok && (n.IsInt64() || n.IsUint64()) {
		return true
	}
	double, err := strconv.ParseFloat(number, 64)
	if err != nil {
		return false
	}
	sent, ok := new(big.Rat).SetString(number)
	stored, _ := new(big.Rat).SetString(strconv.FormatFloat(double, 'e', -1, 64))
	return ok && sent.Cmp(stored) == 0
}
