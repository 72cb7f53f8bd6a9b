package absorber

import (
	"iter"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
)

// wire is a request as it was sent.
type wire struct{ mem.Buffer }

// wireCodec encodes replies as usual, and leaves requests encoded.
type wireCodec struct{}

func (wireCodec) Name() string { return proto.Name }

func (wireCodec) Marshal(v any) (mem.BufferSlice, error) {
	return encoding.GetCodecV2(proto.Name).Marshal(v)
}

func (wireCodec) Unmarshal(data mem.BufferSlice, v any) error {
	v.(*wire).Buffer = data.MaterializeToBuffer(mem.DefaultBufferPool())
	return nil
}

// Fields yields the number and content of each field of an encoded message, up to any damage.
func Fields(message []byte) iter.Seq2[protowire.Number, []byte] {
	return func(yield func(protowire.Number, []byte) bool) {
		for len(message) > 0 {
			number, kind, n := protowire.ConsumeTag(message)
			if n < 0 {
				return
			}
			message = message[n:]
			var content []byte
			if kind == protowire.BytesType {
				content, n = protowire.ConsumeBytes(message)
			} else if n = protowire.ConsumeFieldValue(number, kind, message); n >= 0 {
				content = message[:n]
			}
			if n < 0 || !yield(number, content) {
				return
			}
			message = message[n:]
		}
	}
}
