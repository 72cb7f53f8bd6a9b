package pipeline_test

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/kinespan/kinespan/mapping"
	"github.com/kinespan/kinespan/pipeline"
	"github.com/kinespan/kinespan/ratelimit"
	"github.com/kinespan/kinespan/settings"
	"github.com/kinespan/kinespan/watermark"
)

// The daemon's job, with a watermark that follows a field of the events and polls that slow down at night.
func ExampleRun() {
	s, err := settings.FromEnv(0)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = pipeline.Run(ctx, pipeline.Config{
		Settings:   s,
		Logger:     zap.Must(zap.NewProduction()),
		Registerer: prometheus.DefaultRegisterer,
		Watermark:  watermark.EventTime(watermark.JSONField(time.Millisecond, "placed_at"), time.Minute, 2*time.Minute),
		RateLimit: ratelimit.Dynamic(func() time.Duration {
			if time.Now().Hour() < 6 {
				return 5 * time.Second
			}
			return 250 * time.Millisecond
		}),
	})
	if stop(); err != nil {
		log.Fatal(err)
	}
}

// A function in place of the mapping. The rows of one event commit together, exactly once.
func ExampleRun_function() {
	s := settings.Default()
	s.Kinesis.Stream = "orders"
	s.Spanner.Database = "projects/shop/instances/main/databases/orders"

	if err := pipeline.Run(context.Background(), pipeline.Config{Settings: s, Map: orderRows}); err != nil {
		log.Fatal(err)
	}
}

func orderRows(event mapping.Input) ([]mapping.Mutation, error) {
	var order struct {
		ID    int64
		Note  string
		Lines []int64
	}
	if err := json.Unmarshal(event.Data, &order); err != nil {
		return nil, err
	}
	rows := []mapping.Mutation{{Table: "Orders", Values: map[string]any{"Id": order.ID, "Note": strings.ToUpper(order.Note)}}}
	for _, line := range order.Lines {
		rows = append(rows, mapping.Mutation{Table: "Lines", Values: map[string]any{"Id": order.ID, "Line": line}})
	}
	return rows, nil
}
