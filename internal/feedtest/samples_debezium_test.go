package feedtest

import (
	"encoding/json"
	"math/big"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func readDebezium(t *testing.T, records []string, into *table) {
	for _, record := range records {
		message := decode(t, record)
		var fields []any
		if schema, wrapped := message["schema"].(object); wrapped {
			message, fields = message["payload"].(object), schema["fields"].([]any)[1].(object)["fields"].([]any)
		}
		switch message["op"] {
		case nil:
			into.put(message)
		case "d":
			into.remove(message["before"].(object))
		default:
			row := message["after"].(object)
			for _, field := range fields {
				if name := field.(object)["field"].(string); row[name] != nil {
					row[name] = connectValue(t, field.(object), row[name])
				}
			}
			if row["_id"] != nil {
				into.key = "_id"
			}
			into.put(row)
		}
	}
}

func connectValue(t *testing.T, field object, v any) any {
	name, _ := field["name"].(string)
	switch name[strings.LastIndex(name, ".")+1:] {
	case "Decimal":
		if _, encoded := v.(string); !encoded {
			return v
		}
		scale, err := strconv.Atoi(field["parameters"].(object)["scale"].(string))
		require.NoError(t, err)
		raw := fromBase64(v)
		require.Less(t, raw[0], byte(0x80), "a negative decimal")
		divisor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
		digits := new(big.Rat).SetFrac(new(big.Int).SetBytes(raw), divisor).FloatString(scale)
		return json.Number(digits)
	case "Date":
		return day(time.Unix(whole(v)*24*3600, 0))
	case "Timestamp":
		return time.UnixMilli(whole(v))
	case "MicroTimestamp":
		return time.UnixMicro(whole(v))
	case "ZonedTimestamp":
		at, err := time.Parse(time.RFC3339, v.(string))
		require.NoError(t, err)
		return at
	case "MicroTime":
		return time.UnixMicro(whole(v)).UTC().Format("15:04:05.999999")
	case "Json":
		return decode(t, v.(string))
	}
	if field["type"] == "bytes" {
		return fromBase64(v)
	}
	return v
}
