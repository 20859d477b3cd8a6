package cmd

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

func topologyFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "topology.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestLikelyVhost(t *testing.T) {
	t.Setenv(environmentVariable, "")
	for _, c := range []struct {
		flags      inputFlags
		text, want string
	}{
		{inputFlags{}, "version: 1\nvhost: shop\nqueues: {a: {}}\n", "shop"},
		{inputFlags{}, "vhost:\n  name: shop\n  tags: [a]\nqueues: {a: {}}\n", "shop"},
		{inputFlags{}, "queues: {a: {}}\n", ""},
		{inputFlags{}, "vhost: [\n", ""},
		{inputFlags{vhost: "hub"}, "vhost: shop\n", "hub"},
		{inputFlags{variables: []string{"STAGE=dev"}}, "vhost: shop-${STAGE}\n", "shop-dev"},
		{inputFlags{environment: "prod"}, "vhost: shop\n", "shop"},
		{inputFlags{environment: "prod"}, "vhost: shop-${STAGE:-dev}\n", ""},
	} {
		if got := c.flags.likelyVhost([]string{topologyFile(t, c.text)}); got != c.want {
			t.Errorf("%q with %+v gives %q, want %q", c.text, c.flags, got, c.want)
		}
	}
}

func TestPlanTakesTheListsThatItReadAhead(t *testing.T) {
	testbroker.Each(t, func(t *testing.T, broker *testbroker.Broker) {
		vhost, proxy := broker.Vhost(t), broker.Proxy(t)
		var bindingLists atomic.Int64
		proxy.Intercept(func(request *http.Request) testbroker.Fault {
			if strings.HasSuffix(request.URL.Path, testbroker.Path("bindings", vhost)) {
				bindingLists.Add(1)
			}
			return testbroker.Pass
		})
		command := exec.CommandContext(t.Context(), "rmqtopo", "plan", topologyFile(t, "vhost: "+vhost+"\nqueues: {jobs: {}}\n"))
		command.Env = slices.Concat(os.Environ(), proxy.Env())
		output, err := command.CombinedOutput()
		if err != nil || !strings.Contains(string(output), "jobs") || bindingLists.Load() != 1 {
			t.Errorf("the bindings were listed %d times: %v\n%s", bindingLists.Load(), err, output)
		}
	})
}
