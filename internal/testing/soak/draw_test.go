package soak

import (
	"math/rand/v2"
	"time"

	"github.com/rmqtopo/rmqtopo/topology"
)

// round is all that a seed decides.
type round struct {
	seed          uint64
	version       topology.Version
	before, after *layout
	// link is nil in a round without a shovel or federation.
	link      *link
	streams   []*stream
	consumers []*consumer
	// lead is how long the traffic runs before the tool starts.
	lead   time.Duration
	faults []fault
	// retries is how often the operator tries again after a refusal that no fault explains.
	retries int
	// renamed is the queue, if any, that [round.wanted] has under another name than after.
	renamed string
	// fenced says that the tool may disconnect clients. connectionLimit is the vhost's own.
	fenced          bool
	connectionLimit int
}

// drawRound returns the round of a seed. Of every hundred rounds that replace something, about
// nodeFaults harm a whole node; that number changes nothing else in the round.
func drawRound(seed uint64, version topology.Version, nodeFaults int) *round {
	d := dice{rand.New(rand.NewPCG(seed, 0))}
	r := &round{seed: seed, version: version, connectionLimit: noLimit}
	linked := d.percent(18)
	// A link retries without pause at a full queue, and uses up deliveries by itself.
	shapes := shaper{dice: d, harsh: !linked}
	r.before = shapes.drawLayout()
	r.after = shapes.drawChange(r.before)
	if linked {
		r.link = d.drawLink(r.before, r.after)
	}
	d.drawTraffic(r)
	if d.percent(20) {
		d.drawLoop(r)
	}
	if d.percent(15) {
		d.drawRename(r)
	}
	if r.migrates() && d.percent(35) {
		d.drawFence(r)
	}
	r.retries = oneOf(d, 0, 0, 0, 1, 4)
	r.faults = d.drawFaults(r, nodeFaults)
	return r
}

// dice makes the random choices.
type dice struct{ *rand.Rand }

func (d dice) percent(chance int) bool { return d.IntN(100) < chance }

// between includes both ends.
func (d dice) between(low, high int) int { return low + d.IntN(high-low+1) }

func (d dice) millis(low, high int) time.Duration {
	return time.Duration(d.between(low, high)) * time.Millisecond
}

// oneOf picks a choice. One that is listed twice is twice as likely.
func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// option is a choice with its weight.
type option[T any] struct {
	weight int
	value  T
}

func weighted[T any](d dice, options []option[T]) T {
	total := 0
	for _, o := range options {
		total += o.weight
	}
	roll := d.IntN(total)
	for _, o := range options {
		if roll < o.weight {
			return o.value
		}
		roll -= o.weight
	}
	panic("the roll is past the last option")
}
