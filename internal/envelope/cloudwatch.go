package envelope

import "github.com/kinespan/kinespan/internal/jsontree"

// logBatch is what remains of one message of a CloudWatch Logs subscription.
type logBatch struct {
	events        jsontree.Value // objects, one after another
	group, stream []byte
	frame         *jsontree.Frame
}

// open starts on the message in e, and turns e into its first log event.
func (b *logBatch) open(e *Event) error {
	const what = "a CloudWatch Logs message"
	message := e.Value
	events := message.Get("logEvents")
	switch {
	case message.Get("messageType").Is("CONTROL_MESSAGE"):
		return ErrControl
	case events.Kind() != jsontree.Array:
		return notA(what, "it has no logEvents array")
	case len(events) == 1:
		return ErrEmpty
	}
	for event := range events.Children() {
		if event.Kind() != jsontree.Object {
			return notA(what, "one of its logEvents is not an object")
		}
	}
	source := message.Text()
	start := cap(source) - cap(events.Text()) // both point into the record
	*b = logBatch{
		events: events[1:],
		group:  textOf(message.Get("logGroup")),
		stream: textOf(message.Get("logStream")),
		frame:  &jsontree.Frame{Before: string(source[:start+1]), After: string(source[start+len(events.Text())-1:])},
	}
	if len(b.frame.Before)+len(b.frame.After) > maxLogHeader {
		b.events = nil
		return notA(what, "it has more than 64 KiB around its logEvents")
	}
	b.next(e)
	return nil
}

// maxLogHeader bounds what every log event of a message repeats.
const maxLogHeader = 64 << 10

func (b *logBatch) next(e *Event) {
	e.Value, b.events = b.events.Cut()
	e.Source, e.Frame, e.LogGroup, e.LogStream = e.Value.Text(), b.frame, b.group, b.stream
}
