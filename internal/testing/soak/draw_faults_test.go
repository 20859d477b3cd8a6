package soak

import (
	"fmt"
	"time"
)

type faultKind string

const (
	killTool       faultKind = "kill -9"
	interruptTool  faultKind = "Ctrl-C"
	freezeTool     faultKind = "freeze"
	cutConnections faultKind = "cut"
	killBroker     faultKind = "broker kill"
	memoryAlarm    faultKind = "memory alarm"
	diskAlarm      faultKind = "disk alarm"
)

var faultKinds = []faultKind{killTool, interruptTool, freezeTool, cutConnections, killBroker, memoryAlarm, diskAlarm}

func (k faultKind) harmsNode() bool { return k == killBroker || k == memoryAlarm || k == diskAlarm }

// event is something that the tool is seen to do, in its output or over HTTP. Those that name
// a kind of object leave out the tool's own temporary objects.
type event string

const (
	progressLine     event = "progress line"
	anyWrite         event = "write"
	queueDeclaration event = "queue declaration"
	exchangeDeletion event = "exchange deletion"
	limitWrite       event = "write of a limit"
)

// fault strikes a while after the tool's nth event of one kind, counted over all its runs.
type fault struct {
	kind  faultKind
	after event
	nth   int
	delay time.Duration
	// lasts is for a freeze or an alarm.
	lasts time.Duration
	// node is the one to harm, counted from the tool's.
	node int
}

func (f fault) String() string {
	text := fmt.Sprintf("%s, %s after %s number %d", f.kind, f.delay, f.after, f.nth)
	if f.lasts > 0 {
		text += fmt.Sprintf(", for %s", f.lasts)
	}
	return text
}

func (d dice) drawFaults(r *round, nodeFaults int) []fault {
	var faults []fault
	for range oneOf(d, 0, 0, 1, 1, 1, 2, 2, 3) {
		faults = append(faults, d.drawFault(r, oneOf(d, killTool, killTool, interruptTool, freezeTool, cutConnections)))
	}
	// Other runs are over before a node can be harmed.
	if r.migrates() && d.percent(nodeFaults) {
		faults = append(faults, d.drawFault(r, oneOf(d, killBroker, killBroker, killBroker, memoryAlarm, diskAlarm)))
	}
	return faults
}

func (d dice) drawFault(r *round, kind faultKind) fault {
	// Without a replacement a run is a few writes long, and a later moment would never come.
	moments := []option[fault]{{1, fault{after: anyWrite, nth: 1}}}
	delay := d.millis(0, 20)
	if r.migrates() {
		moments = append(moments,
			option[fault]{4, fault{after: anyWrite, nth: d.between(2, 14)}},
			option[fault]{4, fault{after: progressLine, nth: d.between(1, 6)}})
		delay = oneOf(d, delay, d.millis(0, 500), d.millis(0, 500), d.millis(0, 2500))
	}
	if len(r.replacedQueues()) > 0 {
		moments = append(moments, option[fault]{10, fault{after: queueDeclaration, nth: 1}})
	}
	if r.replacesExchange() {
		moments = append(moments, option[fault]{3, fault{after: exchangeDeletion, nth: 1}})
	}
	if r.fenced {
		moments = append(moments, option[fault]{15, fault{after: limitWrite, nth: oneOf(d, 1, 1, 1, 2)}})
	}
	f := weighted(d, moments)
	f.kind = kind
	f.delay = delay
	f.node = oneOf(d, 0, 0, 1, 2)
	switch kind {
	case freezeTool:
		f.lasts = d.millis(1000, 15_000)
	case memoryAlarm, diskAlarm:
		f.lasts = d.millis(2000, 8000)
	}
	return f
}
