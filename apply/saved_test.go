package apply_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

func (s site) save(text string) string {
	s.Helper()
	var saved bytes.Buffer
	s.must(s.plan(text).Save(&saved))
	return saved.String()
}

func (s site) applySaved(saved string, allow apply.Allowances) (*apply.Result, error) {
	s.Helper()
	plan, err := apply.ReadPlan(strings.NewReader(saved))
	s.must(err)
	return apply.ApplySaved(s.Context(), s.connection(), plan, apply.Options{Allow: allow})
}

func TestASavedPlanKeepsEveryValueAndNoSecret(t *testing.T) {
	onBrokers(t, func(s site) {
		s.vhost = s.broker.VhostName(s)
		reviewer := s.broker.User(s, "management")
		saved := s.through(reviewer).save(everyKind)
		if strings.Contains(saved, reviewer.Password) || strings.Contains(saved, "127.0.0.1") {
			s.Errorf("the plan holds a password or an address:\n%s", saved)
		}
		_, err := s.applySaved(saved, apply.Allowances{})
		s.must(err)
		expect(s, "second plan", changes(s.plan(everyKind)))
	})
}

const (
	savedBefore = `
exchanges: {e: {type: topic}, old.e: {type: topic}}
queues: {q: {}, old.q: {}}
policies: {p: {pattern: none, definition: {max-length: 1}}}`
	savedAfter = `
exchanges: {e: {type: topic}}
queues: {q: {bindings: [{exchange: e, key: k}]}, new: {}}
policies: {p: {pattern: none, definition: {max-length: 2}}}
prune: {only: ["old.*"]}`
)

func TestASavedPlanDoesOnlyWhatIsLeftOfIt(t *testing.T) {
	onBrokers(t, func(s site) {
		s.apply(savedBefore)
		saved := s.save(savedAfter)
		s.apply("queues: {old.later: {}, new: {}}")
		s.publish("old.q", 1)

		_, err := s.applySaved(saved, apply.Allowances{})
		expectError(s, err, "--allow-data-loss old.q")
		result, err := s.applySaved(saved, apply.Allowances{DataLoss: []string{"old.q"}})
		s.must(err)
		expect(s, "changes", changes(result.Plan), "delete exchange old.e", "delete queue old.q", "create binding e -> q (k)", "update policy p")
		expect(s, "never reviewed", changes(s.plan(savedAfter)), "delete queue old.later")
	})
}

func TestASavedPlanIsRefusedOnceItsObjectsChange(t *testing.T) {
	onBrokers(t, func(s site) {
		s.apply(savedBefore)
		saved := s.save(savedAfter)
		s.remove("exchanges", "e")
		s.apply(`exchanges: {e: {type: fanout}}
queues: {new: {max_length: 1}, theirs: {bindings: [{exchange: old.e}]}}
policies: {p: {pattern: none, definition: {max-length: 3}}}`)

		_, err := s.applySaved(saved, apply.Allowances{})
		stale, _ := errors.AsType[*apply.StaleError](err)
		if stale == nil {
			s.Fatalf("got %v, want a stale plan", err)
		}
		expect(s, "differences", stale.Differences, "queue new has been created", "exchange e has changed in type",
			"policy p has changed in max-length", "exchange old.e has gained the binding old.e -> theirs")
		s.expectDepth("old.q", 0)
	})
}

func TestWhatChangesDuringApprovalIsNoticed(t *testing.T) {
	onBrokers(t, func(s site) {
		s.apply(savedBefore)
		_, err := s.try(savedAfter, apply.Options{Approve: func(*apply.Plan) error {
			return s.broker.Channel(s, s.vhost).QueueBind("q", "late", "old.e", false, nil)
		}})
		expectError(s, err, "exchange old.e has gained the binding old.e -> q (late)")
	})
}

func TestASavedPlanIsRefusedOnAnotherCluster(t *testing.T) {
	brokers := testbroker.All(t)
	if len(brokers) < 2 {
		t.Skip("needs two brokers")
	}
	s := site{t, brokers[0], brokers[0].VhostName(t)}
	_, err := s.through(brokers[1]).applySaved(s.save("queues: {q: {}}"), apply.Allowances{})
	expectError(t, err, "made for another cluster")
}

func TestAReadOnlyAccountsPlanIsRefusedOnOtherNodesOfTheSameName(t *testing.T) {
	onBrokers(t, func(s site) {
		plan := s.through(s.broker.User(s, "management", testbroker.ListOnly(s.vhost))).plan("queues: {q: {}}")
		nodes := plan.Cluster.Nodes
		plan.Cluster.Nodes = []string{"rabbit@staging"}
		_, err := apply.ApplySaved(s.Context(), s.connection(), plan, apply.Options{})
		expectError(s, err, "made for another cluster")

		var notes string
		plan.Cluster.Nodes = nodes
		_, err = apply.ApplySaved(s.Context(), s.connection(), plan, apply.Options{Progress: func(p apply.Progress) { notes += p.Note }})
		if s.must(err); len(nodes) == 0 || !strings.Contains(notes, "only by name") {
			s.Errorf("nodes are %q, and the notes %q", nodes, notes)
		}
	})
}

func TestReadPlanRefusesWhatItDidNotWrite(t *testing.T) {
	const head = `{"format_version": 1, "cluster": {"name": "c"}, "inputs": [{"vhost": "/"}], "changes": `
	for text, want := range map[string]string{
		"":                                      "not a plan",
		"null":                                  "not a plan",
		"version: 1":                            "not a plan",
		`{"format_version": 1, "changes": []}`:  "not a plan",
		`{"format_version": 2, "changes": "x"}`: "format version 2",
		head + `[{"action": "crea`:              "not a plan",
		head + `[null]}`:                        "damaged",
		head + `[{"action": "create", "kind": "binding", "vhost": "/"}]}`:             "damaged",
		head + `[{"action": "delete", "kind": "vhost", "vhost": "/", "before": {}}]}`: "damaged",
	} {
		_, err := apply.ReadPlan(strings.NewReader(text))
		expectError(t, err, want)
	}
}
