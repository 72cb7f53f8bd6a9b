package demo

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/kinespan/kinespan/internal/fakekinesis"
)

// Each event overwrites its order's row, so one that comes out of turn leaves the wrong status. It also
// adds a row to the history, whose key holds the commit's time: a lost event leaves no row there, and a
// repeated one leaves two.
const (
	ordersTable  = "Orders"
	historyTable = "History"

	routes = `[{table: Orders}, {table: History, columns: {OrderId: data.order_id, Status: data.status, CommittedAt: meta.commit_timestamp}}]`
)

var tables = []string{
	`CREATE TABLE Orders (
  OrderId INT64 NOT NULL,
  Item STRING(MAX) NOT NULL,
  Total NUMERIC NOT NULL,
  Status STRING(MAX) NOT NULL
) PRIMARY KEY (OrderId)`,
	`CREATE TABLE History (
  OrderId INT64 NOT NULL,
  Status STRING(MAX) NOT NULL,
  CommittedAt TIMESTAMP NOT NULL OPTIONS (allow_commit_timestamp = true)
) PRIMARY KEY (OrderId, Status, CommittedAt)`,
}

// statuses are those that every order goes through, in order.
var statuses = []string{"placed", "paid", "shipped", "delivered"}

var items = []string{"espresso cups", "desk lamp", "wool blanket", "trail map", "fountain pen", "bicycle bell", "cast-iron pan", "field guide"}

// openOrders is how many orders are under way at a time, so that many straddle the split and the crash.
const openOrders = 100

// order is a row of Orders.
type order struct {
	id                  int64
	item, total, status string
}

func (o order) json() []byte {
	return fmt.Appendf(nil, `{"order_id":%d,"item":%q,"total":%s,"status":%q}`, o.id, o.item, o.total, o.status)
}

// shop is the producer.
type shop struct {
	stream *fakekinesis.Stream
	orders []*order // as last sent
	open   []*order
	sent   int
	sentTo map[string]int // by shard
}

func newShop(stream *fakekinesis.Stream) *shop {
	return &shop{stream: stream, sentTo: map[string]int{}}
}

// send sends n events.
func (s *shop) send(n int) {
	for range n {
		if rand.IntN(openOrders) >= len(s.open) {
			s.place()
		} else {
			s.advance(rand.IntN(len(s.open)))
		}
	}
}

func (s *shop) deliverAll() {
	for len(s.open) > 0 {
		s.advance(0)
	}
}

func (s *shop) place() {
	o := &order{
		id: int64(1001 + len(s.orders)), item: items[rand.IntN(len(items))],
		total: fmt.Sprintf("%d.%02d", 5+rand.IntN(90), rand.IntN(100)), status: statuses[0],
	}
	s.orders, s.open = append(s.orders, o), append(s.open, o)
	s.put(*o)
}

func (s *shop) advance(i int) {
	o := s.open[i]
	next := slices.Index(statuses, o.status) + 1
	if o.status = statuses[next]; next == len(statuses)-1 {
		s.open = slices.Delete(s.open, i, i+1)
	}
	s.put(*o)
}

func (s *shop) put(o order) {
	s.sentTo[s.stream.Put(strconv.FormatInt(o.id, 10), o.json()).Shard]++
	s.sent++
}
