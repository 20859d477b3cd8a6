package soak

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

func TestSeedDecidesTheRound(t *testing.T) {
	describe := func(seed uint64) string {
		r := drawRound(seed, topology.DefaultVersion(), 50)
		return r.before.text() + r.wanted().text() + strings.Join(r.script(), "\n")
	}
	for seed := range uint64(50) {
		if diff := cmp.Diff(describe(seed), describe(seed)); diff != "" {
			t.Errorf("seed %d drew two rounds:\n%s", seed, diff)
		}
		if describe(seed) == describe(seed+1) {
			t.Errorf("seeds %d and %d drew the same round", seed, seed+1)
		}
	}
}

func TestDrawnFilesLint(t *testing.T) {
	for _, release := range testbroker.Versions() {
		version := must(topology.ParseVersion(release))
		for seed := range uint64(200) {
			r := drawRound(seed, version, 0)
			for _, l := range []*layout{r.before, r.wanted()} {
				loaded, err := l.load("drawn", version)
				if err != nil {
					t.Fatalf("seed %d on %s: %v\n%s", seed, release, err, l.text())
				}
				for _, finding := range validate.Check(topology.Resolve(loaded.Vhosts[0]), validate.Options{}) {
					if finding.Severity == validate.Error {
						t.Fatalf("seed %d on %s: %s\n%s", seed, release, finding.Message, l.text())
					}
				}
			}
		}
	}
}

const onlyQueue = workPrefix + "1"

// oneQueue returns the books of a round that changes a classic queue into the given one.
func oneQueue(after queueForm) (accountant, *stream) {
	r := &round{version: topology.DefaultVersion(), before: newLayout()}
	r.before.Exchanges[entryExchange] = &exchangeForm{Type: topology.Fanout}
	after.Bindings = []bindingForm{{Exchange: entryExchange}}
	r.before.Queues[onlyQueue] = &queueForm{Type: topology.Classic, Bindings: after.Bindings}
	r.after = r.before.clone()
	r.after.Queues[onlyQueue] = &after
	r.add(&stream{to: address{exchange: entryExchange, key: "a.x"}, kind: plain})
	return accountant{r, newModel(r, "drawn"), newLedger(), history{finished: true}}, r.streams[0]
}

func (a accountant) confirmed(s *stream, why purpose) message {
	m := a.ledger.open(s, why)
	a.ledger.confirm(m.id)
	return m
}

func intact(m message) arrival { return arrivalWith(m.body(), m.to.key, m.properties()) }

func TestBalanceNamesTheMissingID(t *testing.T) {
	books, s := oneQueue(queueForm{Type: topology.Quorum})
	twice := books.confirmed(s, asTraffic)
	books.ledger.see(onlyQueue, intact(twice))
	books.ledger.see(onlyQueue, intact(twice))
	lost := books.confirmed(s, asTraffic)
	books.ledger.open(s, asTraffic)
	books.ledger.markReturned(books.confirmed(s, asTraffic).id)

	b := books.strike()
	if diff := cmp.Diff(map[string][]string{onlyQueue: {lost.id}}, b.missing); diff != "" {
		t.Errorf("missing (-want +got):\n%s", diff)
	}
	if b.confirmed != 2 || b.duplicates != 1 {
		t.Errorf("%d confirmed and %d duplicates, want 2 and 1", b.confirmed, b.duplicates)
	}
}

func TestHoldingQueueCountsOnlyAfterRefusal(t *testing.T) {
	books, s := oneQueue(queueForm{Type: topology.Quorum})
	books.ledger.see("rmqtopo.holding", intact(books.confirmed(s, asTraffic)))
	if b := books.strike(); b.lost() != 1 || b.held != 0 {
		t.Errorf("after a finished run: %d lost and %d held, want 1 and 0", b.lost(), b.held)
	}
	books.history.finished = false
	if b := books.strike(); b.lost() != 0 || b.held != 1 {
		t.Errorf("after a refusal: %d lost and %d held, want 0 and 1", b.lost(), b.held)
	}
}

func TestNewLimitExcusesOneLossForEachArrival(t *testing.T) {
	books, s := oneQueue(queueForm{Type: topology.Classic, MaxLength: 1})
	books.history.toolStarted = time.Now().Add(-time.Minute)
	for range 3 {
		books.confirmed(s, asBacklog)
	}
	books.ledger.see(onlyQueue, intact(books.confirmed(s, asTraffic)))
	if b := books.strike(); b.lost() != 2 || b.excused[droppedHead] != 1 {
		t.Errorf("%d lost and %v excused, want 2 and 1", b.lost(), b.excused)
	}
}

func TestChangesNamesADroppedProperty(t *testing.T) {
	m := message{&stream{to: address{exchange: entryExchange, key: "a.x"}, kind: priorityZero}, "s1-1"}
	got := intact(m)
	if changes := m.changes(got, onlyQueue); len(changes) > 0 {
		t.Errorf("an intact message has the changes %q", changes)
	}
	got.properties.Priority = nil
	if changes, want := m.changes(got, onlyQueue), []string{`priority was "0" and is ""`}; !slices.Equal(changes, want) {
		t.Errorf("got %q, want %q", changes, want)
	}
}
