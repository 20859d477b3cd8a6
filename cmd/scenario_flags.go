package cmd

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rmqtopo/rmqtopo/internal/text/units"
	"github.com/rmqtopo/rmqtopo/topology"
)

// scenarioFlags are the reading side of simulate.Arguments.
type scenarioFlags struct {
	message                            topology.Message
	typedHeaders, expiration           string
	priority                           int64
	header, reject, requeue, full, ack []string
}

func (f *scenarioFlags) add(command *cobra.Command, input *inputFlags) {
	f.define(command.Flags())
	completeFlag(command, "exchange", input.completeNames(topology.KindExchange))
	for _, name := range []string{"reject", "requeue", "full", "ack"} {
		completeFlag(command, name, input.completeNames(topology.KindQueue))
	}
}

func (f *scenarioFlags) define(flags *pflag.FlagSet) {
	flags.StringVar(&f.message.Exchange, "exchange", "", "publish to the exchange of this `name` (without it, the default exchange)")
	flags.StringVar(&f.message.Key, "key", "", "routing `key`")
	flags.StringArrayVar(&f.header, "header", nil, "a text header, as `NAME=VALUE` (repeatable)")
	flags.StringVar(&f.typedHeaders, "headers", "", "typed headers, as a `JSON` object; CC and BCC go here")
	flags.StringVar(&f.message.User, "user", "", "check the permissions of the user of this `name`")
	flags.BoolVar(&f.message.Mandatory, "mandatory", false, "have the message returned if it reaches no queue")
	flags.StringVar(&f.expiration, "expiration", "", "the message's own TTL, a `duration` such as 500ms or 5m")
	flags.Int64Var(&f.priority, "priority", 0, "the message's priority, from 0 to 255")
	flags.StringArrayVar(&f.reject, "reject", nil, "the consumer of `QUEUE[=N]` rejects it N times, or every time (repeatable)")
	flags.StringArrayVar(&f.requeue, "requeue", nil, "the consumer of `QUEUE[=N]` requeues it N times, or every time (repeatable)")
	flags.StringArrayVar(&f.full, "full", nil, "this `QUEUE` is at its length limit (repeatable)")
	flags.StringArrayVar(&f.ack, "ack", nil, "the consumer of `QUEUE` acknowledges it, after its requeues and rejects (repeatable)")
}

func (f *scenarioFlags) scenario(command *cobra.Command) (scenario topology.Scenario, err error) {
	given := command.Flags().Changed
	if !given("exchange") && !given("key") {
		return scenario, errors.New("say what to publish, with --exchange and --key")
	}
	scenario = topology.Scenario{Message: f.message, Full: f.full, Ack: f.ack}
	if given("priority") {
		scenario.Message.Priority = &f.priority
	}
	if given("expiration") {
		millis, err := units.ParseDuration(f.expiration)
		if err != nil {
			return scenario, fmt.Errorf("--expiration %q: %w", f.expiration, err)
		}
		scenario.Message.ExpirationMillis = &millis
	}
	if scenario.Message.Headers, err = f.headers(); err != nil {
		return scenario, err
	}
	if scenario.Reject, err = parseCounts("--reject", f.reject); err != nil {
		return scenario, err
	}
	scenario.Requeue, err = parseCounts("--requeue", f.requeue)
	return scenario, err
}

func (f *scenarioFlags) headers() (topology.Table, error) {
	var headers topology.Table
	if f.typedHeaders != "" {
		err := json.Unmarshal([]byte(f.typedHeaders), &headers)
		if !strings.HasPrefix(strings.TrimSpace(f.typedHeaders), "{") {
			return nil, errors.New(`--headers takes a JSON object, such as '{"attempt": 2}'; for text use --header NAME=VALUE`)
		} else if err != nil {
			return nil, fmt.Errorf("--headers is not valid JSON: %w", err)
		}
	}
	if headers == nil {
		headers = topology.Table{}
	}
	for _, header := range f.header {
		name, value, found := strings.Cut(header, "=")
		if !found || name == "" {
			return nil, fmt.Errorf("--header takes NAME=VALUE, not %q", header)
		}
		if _, twice := headers[name]; twice {
			return nil, fmt.Errorf("header %q is given twice", name)
		}
		headers[name] = value
	}
	return headers, nil
}

// parseCounts reads QUEUE, QUEUE=N and QUEUE=always. Any other `=` belongs to the name.
func parseCounts(flag string, arguments []string) (map[string]int, error) {
	counts := map[string]int{}
	for _, queue := range arguments {
		count := topology.EveryTime
		if i := strings.LastIndex(queue, "="); i >= 0 {
			number, err := strconv.ParseInt(queue[i+1:], 10, 32)
			switch {
			case queue[i+1:] == "always":
				queue = queue[:i]
			case errors.Is(err, strconv.ErrSyntax):
			case err != nil || number < 0:
				return nil, fmt.Errorf("%s %s: the count must be from 0 to 2147483647; leave it out for every time", flag, queue)
			default:
				queue, count = queue[:i], int(number)
			}
		}
		if _, twice := counts[queue]; twice {
			return nil, fmt.Errorf("%s names queue %q twice: give one count, as in %s=2", flag, queue, queue)
		}
		counts[queue] = count
	}
	return counts, nil
}
