package status

import (
	"fmt"
	"slices"
	"strings"
)

// The graph's measures, in pixels. The style sheet gives the table's rows the same height.
const (
	rowHeight     = 36
	laneWidth     = 16
	maxLanesWidth = 160
	graphMargin   = 22
)

// node is a shard in the graph of lineage, which is drawn as a version history is: a row for each shard,
// below its parents, and a lane that stays taken until the shard's last child.
type node struct {
	*Shard
	parents, children []*node
	row, lane         int
	placed            bool
	unplaced          int // children
}

// arrange returns the shards with each family together, and the number of lanes.
func arrange(shards []Shard) (rows []*node, lanes int) {
	nodes, byID := make([]node, len(shards)), make(map[string]*node, len(shards))
	for i := range shards {
		nodes[i].Shard, byID[shards[i].ID] = &shards[i], &nodes[i]
	}
	for i := range nodes {
		for _, id := range nodes[i].Parents {
			if child, parent := &nodes[i], byID[id]; parent != nil { // else it has expired
				child.parents, parent.children = append(child.parents, parent), append(parent.children, child)
				parent.unplaced++
			}
		}
	}

	var taken []bool
	var place func(*node)
	place = func(n *node) {
		if n.placed || slices.ContainsFunc(n.parents, func(parent *node) bool { return !parent.placed }) {
			return // its last parent will place it
		}
		for _, parent := range n.parents {
			if parent.unplaced--; parent.unplaced == 0 {
				taken[parent.lane] = false
			}
		}
		if n.lane = slices.Index(taken, false); n.lane < 0 {
			n.lane, taken = len(taken), append(taken, false)
		}
		n.row, n.placed, taken[n.lane] = len(rows), true, len(n.children) > 0
		rows = append(rows, n)
		for _, child := range n.children {
			place(child)
		}
	}
	for i := range nodes {
		place(&nodes[i])
	}
	return rows, len(taken)
}

// graph is one drawing beside the whole table, so that its size follows the shards and not shards times lanes.
type graph struct {
	Width, Height int
	Edges         string // SVG path data
	Dots          []dot
}

type dot struct {
	X, Y  int
	Class string
}

func draw(rows []*node, lanes int) graph {
	width := min((lanes-1)*laneWidth, maxLanesWidth)
	at := func(n *node) (x, y int) {
		return graphMargin + n.lane*width/max(lanes-1, 1), n.row*rowHeight + rowHeight/2
	}
	g := graph{Width: graphMargin + width + laneWidth, Height: len(rows) * rowHeight}
	var edges strings.Builder
	for _, n := range rows {
		x, y := at(n)
		g.Dots = append(g.Dots, dot{x, y, n.class()})
		for _, parent := range n.parents {
			fromX, fromY := at(parent)
			fmt.Fprintf(&edges, "M%d %dV%dC%[1]d %[4]d %[5]d %[4]d %[5]d %[6]d", fromX, fromY, y-rowHeight, y-rowHeight/2, x, y)
		}
	}
	g.Edges = edges.String()
	return g
}
