package cmd

import (
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

// TestApplyScripts gives each script a broker, and in $VHOST the name of a vhost that is not there yet.
func TestApplyScripts(t *testing.T) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		account := b.User(t, "administrator")
		address, err := url.Parse(account.URL)
		if err != nil {
			t.Fatal(err)
		}
		address.User = nil
		params := scriptParams("testdata/apply")
		setup := params.Setup
		params.Setup = func(env *testscript.Env) error {
			for _, variable := range account.Env() {
				name, value, _ := strings.Cut(variable, "=")
				env.Setenv(name, value)
			}
			env.Setenv("VHOST", b.VhostName(t))
			env.Setenv("ADDRESS", address.String())
			env.Setenv("ACCOUNT", account.Username)
			env.Setenv("SECRET", account.Password)
			return setup(env)
		}
		params.Cmds["write"] = func(ts *testscript.TestScript, _ bool, args []string) {
			ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(args[1]+"\n"), 0o600))
		}
		// expand copies a file and fills in its variables, for the formats in which rmqtopo does not.
		params.Cmds["expand"] = func(ts *testscript.TestScript, _ bool, args []string) {
			ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o600))
		}
		testscript.Run(t, params)
	})
}
