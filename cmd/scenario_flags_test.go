package cmd

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/spf13/cobra"

	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

func TestScenarioSurvivesItsArguments(t *testing.T) {
	for _, name := range []string{"plain", "", "-x", "--key", "--", "a=1", "a=always", "a=", "=", "a,b", `a "b"`, "a=-1", "é\n"} {
		for _, value := range []any{name, int64(1), 1.0, []any{name}, nil} {
			want := topology.Scenario{
				Message: topology.Message{
					Exchange: name, Key: name, Headers: topology.Table{name: value},
					Mandatory: true, ExpirationMillis: new(int64(0)), Priority: new(int64(0)),
				},
				Reject: map[string]int{name: topology.EveryTime}, Requeue: map[string]int{name: 2}, Full: []string{name}, Ack: []string{name, "b"},
			}
			var flags scenarioFlags
			command := &cobra.Command{}
			flags.add(command, &inputFlags{})
			arguments := simulate.Arguments(want)
			if err := command.ParseFlags(arguments); err != nil || command.Flags().NArg() > 0 {
				t.Fatalf("%q: %v, with %q left over", arguments, err, command.Flags().Args())
			}
			got, err := flags.scenario(command)
			if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); err != nil || diff != "" {
				t.Errorf("%q: %v\n%s", arguments, err, diff)
			}
		}
	}
}
