package upgrade

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
	"github.com/rmqtopo/rmqtopo/validate"
)

func checkLive(t *testing.T, b *testbroker.Broker, vhost, to string) []validate.Finding {
	t.Helper()
	reader, err := broker.NewReader(broker.Config{URL: b.URL})
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	result, err := CheckBroker(t.Context(), reader, vhost, Options{To: version(t, to), Notice: func(string) {}})
	if err != nil {
		t.Fatal(err)
	}
	return result.Findings
}

func TestWhatAnAccountCannotReadIsAnError(t *testing.T) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		open, closed := b.Vhost(t), b.Vhost(t)
		unchecked := func(findings []validate.Finding, what string) bool {
			return slices.ContainsFunc(findings, func(f validate.Finding) bool {
				return f.Rule == uncheckedRule.Name && f.Severity == validate.Error && strings.Contains(f.Message, what)
			})
		}
		findings := checkLive(t, b.User(t, "monitoring", testbroker.ListOnly(open)), "", "4.3")
		if !unchecked(findings, closed) || unchecked(findings, open) {
			t.Errorf("want %s unchecked, and not %s: %v", closed, open, outline(findings))
		}
		for _, what := range []string{"shovels", "topic permissions"} {
			if want := strings.HasPrefix(b.Version, "3."); unchecked(findings, what) != want {
				t.Errorf("%s are unchecked: want %t", what, want)
			}
		}
		if findings := checkLive(t, b, open, "4.3"); unchecked(findings, "") {
			t.Errorf("an administrator reads everything: %+v", findings)
		}
	})
}

// An exclusive queue is transient and matches any policy, but it is never mirrored, and 4.3 allows it.
func TestExclusiveQueuesAreNotAtFault(t *testing.T) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		vhost := b.Vhost(t)
		if _, err := b.Channel(t, vhost).QueueDeclare("mine", false, false, true, false, nil); err != nil {
			t.Fatal(err)
		}
		b.API(t, http.MethodPut, testbroker.Path("queues", vhost, "shared"), map[string]bool{"durable": false}, nil)
		var blamed []string
		for _, f := range checkLive(t, b, vhost, "4.3") {
			if f.Name != "" {
				blamed = append(append(blamed, f.Name), f.Also...)
			}
		}
		if !slices.Equal(blamed, []string{"shared"}) {
			t.Errorf("blamed %v", blamed)
		}
	})
}
