package status

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/internal/cli"
)

// The classes of the style sheet that say how something is doing.
const (
	good = "good"
	slow = "slow"
	bad  = "bad"
)

// noticeable is the lag from which a shard that is not up to date stands out. A busy one always has a little.
const noticeable = 5 * time.Second

// view is what the page's template shows.
type view struct {
	Pipeline, Trouble   string
	Stream, Table, Time string
	Verdict             figure
	Figures             []figure
	Workers             []*workerView
	Counts              string
	Shards              []shardView
	Graph               graph
}

type figure struct{ Label, Value, Note, Class string }

type workerView struct {
	ID, State, Note, Class string
	Shards                 []shardView
	rate                   float64
}

type shardView struct {
	ID, Origin, Owner, Lag, Rate, Events, Class string
	// Share is the rate, in hundredths of the busiest shard's.
	Share int
}

func (v *view) fill(r *Report, rates map[string]float64) {
	rateText := func(rate float64) string {
		switch {
		case rates == nil:
			return "…"
		case rate > 0 && rate < 10:
			return fmt.Sprintf("%.1f", rate)
		}
		return humanize.Comma(int64(math.Round(rate)))
	}
	total, busiest := 0.0, 1.0
	for _, rate := range rates {
		total, busiest = total+rate, max(busiest, rate)
	}
	owners := make(map[string]*workerView, len(r.Workers))
	for _, w := range r.Workers {
		owners[w.ID] = &workerView{ID: w.ID, State: w.State(), Class: map[string]string{"running": good, "leaving": slow, "silent": bad}[w.State()]}
		v.Workers = append(v.Workers, owners[w.ID])
	}

	rows, lanes := arrange(r.Shards)
	v.Graph = draw(rows, lanes)
	for _, n := range rows {
		row := shardView{ID: n.ID, Origin: origin(n.Parents), Owner: string(n.State), Lag: n.lagText(), Events: humanize.Comma(n.Events), Class: n.class()}
		if n.State == checkpoint.Ready {
			row.Owner, row.Rate, row.Share = cmp.Or(n.ownerText(), "no worker"), rateText(rates[n.ID]), int(math.Ceil(100*rates[n.ID]/busiest))
		}
		if owner := owners[n.Owner]; owner != nil {
			owner.Shards, owner.rate = append(owner.Shards, row), owner.rate+rates[n.ID]
		}
		v.Shards = append(v.Shards, row)
	}
	for i, w := range r.Workers {
		if v.Workers[i].Note = cli.Count(w.Shards, "shard") + " · "; w.Silent {
			v.Workers[i].Note += "last heard " + r.ago(w.Heartbeat)
		} else {
			v.Workers[i].Note += rateText(v.Workers[i].rate) + " events/s"
		}
	}

	sum := r.totals()
	v.Stream, v.Table, v.Time, v.Counts = r.Stored.StreamARN, r.Stored.Table, r.Time.UTC().Format(time.TimeOnly), sum.shardsText()
	v.Verdict = sum.verdict()
	lag := figure{Label: "Greatest lag", Value: lagText(sum.lag, false), Note: "among " + cli.Count(sum.ready, "shard")}
	if sum.lagging > 0 {
		lag.Note, lag.Class = cli.Count(sum.lagging, "shard")+" behind", slow
	}
	complete := figure{Label: "Complete through", Value: "unknown", Note: "until every shard has been read"}
	if t := r.CompleteThrough; !t.IsZero() {
		complete.Value, complete.Note = t.UTC().Format(time.TimeOnly), t.UTC().Format("2 Jan")+" UTC, "+r.ago(t)
	}
	letters := figure{Label: "Dead letters", Value: sum.lettersText(), Note: cmp.Or(r.causesText(), "nothing set aside")}
	if sum.letters > 0 {
		letters.Class = slow
	}
	v.Figures = []figure{
		{Label: "Events per second", Value: rateText(total), Note: "committed by " + cli.Count(r.LiveWorkers(), "worker")},
		lag, complete, letters,
	}
}

func (t totals) verdict() figure {
	switch {
	case t.unserved > 0:
		return figure{Value: cli.Count(t.unserved, "shard") + " without a worker", Class: bad}
	case t.lag == nil:
		return figure{Value: "Starting", Class: slow}
	case t.lagging > 0:
		return figure{Value: cli.Duration(*t.lag) + " behind", Class: slow}
	}
	return figure{Value: "Keeping up", Class: good}
}

func (s Shard) lags() bool { return s.Behind != nil && !s.UpToDate && *s.Behind >= noticeable }

func (s Shard) class() string {
	switch {
	case s.State != checkpoint.Ready:
		return string(s.State)
	case !s.Served:
		return bad
	case s.Behind == nil, s.lags():
		return slow
	}
	return good
}

// origin names parents by their numbers.
func origin(parents []string) string {
	numbers := make([]string, len(parents))
	for i, id := range parents {
		numbers[i] = cmp.Or(strings.TrimLeft(strings.TrimPrefix(id, "shardId-"), "0"), "0")
	}
	switch len(parents) {
	case 0:
		return ""
	case 1:
		return "split from " + numbers[0]
	}
	return "merge of " + strings.Join(numbers, " and ")
}
