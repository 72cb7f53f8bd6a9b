package decimal

import (
	"encoding/base64"
	"math/big"
	"strconv"
)

// maxUnscaled is room for the 1,000 digits that PostgreSQL lets a column declare, several times over.
const maxUnscaled = 4096

// AppendUnscaled appends, as a JSON number, a decimal in Kafka Connect's form: the base64 of a big-endian
// two's-complement integer, which is the number times ten to the power of scale.
func AppendUnscaled(dst, encoded []byte, scale int) ([]byte, bool) {
	if len(encoded) > maxUnscaled || scale > maxUnscaled || scale < -maxUnscaled {
		return dst, false
	}
	var rawSpace, digitSpace [24]byte
	raw, err := base64.StdEncoding.AppendDecode(rawSpace[:0], encoded)
	if err != nil || len(raw) == 0 {
		return dst, false
	}
	var digits []byte
	if len(raw) <= 8 {
		n := int64(int8(raw[0]))
		for _, b := range raw[1:] {
			n = n<<8 | int64(b)
		}
		digits = strconv.AppendInt(digitSpace[:0], n, 10)
	} else {
		n := new(big.Int).SetBytes(raw)
		if raw[0] >= 0x80 {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
		}
		digits = n.Append(nil, 10)
	}
	d, _ := Parse(digits)
	d.Shift(-scale)
	return d.AppendJSON(dst), true
}
