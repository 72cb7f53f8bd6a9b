// Package version encodes the versions of changes as bytes that compare in the order of the changes.
//
// A version is a list of parts, ended by [End]. Databases store the bytes, so the encoding must never change.
package version

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/kinespan/kinespan/internal/decimal"
	"github.com/kinespan/kinespan/internal/instant"
	"github.com/kinespan/kinespan/internal/jsontree"
)

// maxLength bounds the characters or digits of one part.
const maxLength = 255

var errTooLong = fmt.Errorf("it is longer than %d characters", maxLength)

// Each part starts with one of these. A list that ends is less than one that goes on.
const (
	tagSnapshot = iota
	tagChange
	tagNull
	tagNegative
	tagText // and numbers from 0
	tagTime
)

// End ends a version. That of a snapshot is less than the same version of a change.
func End(dst []byte, snapshot bool) []byte {
	if snapshot {
		return append(dst, tagSnapshot)
	}
	return append(dst, tagChange)
}

// AppendTime appends a point in time.
func AppendTime(dst []byte, t time.Time) []byte {
	dst = binary.BigEndian.AppendUint64(append(dst, tagTime), uint64(t.Unix())+1<<63)
	return binary.BigEndian.AppendUint32(dst, uint32(t.Nanosecond()))
}

// Append appends a number, a timestamp, a string, or each element of an array. Null is less than all else.
// With a unit, a number counts time since 1970.
//
// Other strings compare by length first, as whole numbers do. So "9" comes before "10", and among
// identifiers of one width it does not matter that some happen to hold only digits.
func Append(dst []byte, v jsontree.Value, unit instant.Unit) (_ []byte, err error) {
	switch kind := v.Kind(); kind {
	case jsontree.Missing, jsontree.Null:
		return append(dst, tagNull), nil
	case jsontree.Array:
		for part := range v.Children() {
			if dst, err = Append(dst, part, unit); err != nil {
				break
			}
		}
		return dst, err
	case jsontree.Number, jsontree.String:
		return appendScalar(dst, v.Text(), kind, unit)
	default:
		return dst, fmt.Errorf("it is %s, not a number, a timestamp, a string or a list of them", kind)
	}
}

func appendScalar(dst, text []byte, kind jsontree.Kind, unit instant.Unit) ([]byte, error) {
	if len(text) > maxLength {
		return dst, errTooLong
	}
	if number, ok := decimal.Parse(text); ok {
		if unit != 0 {
			t, err := instant.FromCount(number, unit)
			return AppendTime(dst, t), err
		}
		if kind == jsontree.Number || bytes.ContainsAny(text, ".-") {
			return appendNumber(dst, number)
		}
	} else if t, _, err := instant.Parse(text); err == nil {
		return AppendTime(dst, t), nil
	}
	return append(append(append(dst, tagText, byte(len(text))), text...), 0), nil
}

func appendNumber(dst []byte, number decimal.Decimal) ([]byte, error) {
	if number.WholeDigits()+number.Places() > maxLength {
		return dst, errTooLong
	}
	tag := byte(tagText)
	if number.Sign() < 0 {
		tag = tagNegative
		number.Negate()
	}
	dst = append(dst, tag)
	start := len(dst)
	dst = append(number.Append(append(dst, byte(max(number.WholeDigits(), 1)))), 0)
	if tag == tagNegative {
		decimal.Invert(dst[start:])
	}
	return dst, nil
}
