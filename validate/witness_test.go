package validate

import (
	"flag"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/internal/testing/topotest"
	"github.com/rmqtopo/rmqtopo/internal/text/units"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

var witnessSeeds = flag.Int("witness-seeds", 1000, "how many random topologies to lint and replay")

func endsAs(trace *simulate.Trace, how func(simulate.Ending) bool) bool {
	return slices.ContainsFunc(slices.Concat(trace.Lost, trace.Held), how)
}

func arrivals(trace *simulate.Trace) map[string]int {
	counts := map[string]int{}
	for _, step := range trace.Steps {
		if step.Kind == simulate.StepQueue || step.Kind == simulate.StepExchange {
			counts[string(step.Kind)+" "+step.Where]++
		}
	}
	return counts
}

// shows holds, for each routing rule, what the trace of a witness must show.
var shows = map[string]func(Finding, *simulate.Trace) bool{
	"dead-letter-unroutable": func(f Finding, trace *simulate.Trace) bool {
		return endsAs(trace, func(e simulate.Ending) bool {
			return e.Reason == simulate.Unroutable && e.LastDeath != nil && e.LastDeath.Queue == f.Name
		})
	},
	"dead-letter-cycle": func(f Finding, trace *simulate.Trace) bool {
		return arrivals(trace)["queue "+f.Name] > 0 && endsAs(trace, func(e simulate.Ending) bool { return e.Reason == simulate.Cycle })
	},
	"dead-letter-hot-loop": func(f Finding, trace *simulate.Trace) bool {
		return loops(f, trace, true)
	},
	"retry-unbounded": func(f Finding, trace *simulate.Trace) bool {
		return loops(f, trace, false)
	},
	"dead-letter-duplicates": func(f Finding, trace *simulate.Trace) bool {
		_, rest, _ := strings.Cut(f.Message, "which gives ")
		words := strings.Fields(rest)
		return arrivals(trace)["queue "+words[0]] > 1 || countSteps(trace, simulate.StepShovel, words[1])+countSteps(trace, simulate.StepFederation, words[2]) > 1
	},
	"dead-letter-missing": func(f Finding, trace *simulate.Trace) bool {
		return endsAs(trace, func(e simulate.Ending) bool {
			return e.Where == f.Name && slices.Contains([]simulate.Reason{simulate.Expired, simulate.MaxLength, simulate.DeliveryLimit}, e.Reason)
		})
	},
	"dead-letter-refused": func(f Finding, trace *simulate.Trace) bool {
		return endsAs(trace, func(e simulate.Ending) bool {
			return e.Where == f.Name && e.Reason == simulate.MaxLength && e.LastDeath != nil
		}) ||
			slices.ContainsFunc(trace.Steps, func(s simulate.Step) bool {
				return s.Where == f.Name && strings.Contains(strings.Join(s.Notes, " "), "all the same")
			})
	},
	"dead-letter-mixed": func(f Finding, trace *simulate.Trace) bool {
		return slices.ContainsFunc(trace.Resting, func(r simulate.Resting) bool {
			return r.Queue == f.Name && r.LastDeath != nil && strings.Contains(f.Message, "dead letters of "+r.LastDeath.Queue+" ")
		})
	},
	"dead-letter-queue-idle": func(f Finding, trace *simulate.Trace) bool {
		return arrivals(trace)["queue "+f.Name] == 0 && endsAs(trace, func(e simulate.Ending) bool { return strings.Contains(f.Fix, " "+e.Where) })
	},
	"delay-ladder-gap": func(f Finding, trace *simulate.Trace) bool {
		return endsAs(trace, func(e simulate.Ending) bool { return e.Where == f.Name })
	},
	"alternate-on-delayed": func(_ Finding, trace *simulate.Trace) bool {
		return slices.ContainsFunc(trace.Steps, func(s simulate.Step) bool { return s.Via == simulate.ViaAlternate })
	},
	"link-end-missing": func(f Finding, trace *simulate.Trace) bool {
		if strings.Contains(f.Message, "gets nothing") {
			return trace.Publish != simulate.Refused && countSteps(trace, simulate.StepShovel, f.Name) == 0
		}
		return countSteps(trace, simulate.StepShovel, f.Name) > 0
	},
	"key-unroutable": func(_ Finding, trace *simulate.Trace) bool {
		return len(trace.Routed) == 0 || slices.ContainsFunc(trace.Steps, func(s simulate.Step) bool { return s.Via == simulate.ViaAlternate })
	},
	"binding-unreachable": func(f Finding, trace *simulate.Trace) bool {
		return !slices.ContainsFunc(trace.Steps, func(s simulate.Step) bool {
			return s.Via == simulate.ViaBinding && f.Name == trace.Steps[s.Parent-1].Where+" -> "+s.Where+" ("+s.Binding+")" && trace.Steps[s.Parent-1].Via == simulate.ViaPublish
		})
	},
	"undeclared-reference": func(f Finding, trace *simulate.Trace) bool {
		return trace.Publish == simulate.Refused || isDropped(f, trace)
	},
	// Such a binding either lets in a message that it seems to keep out, or the reverse.
	"binding-type-mismatch": func(f Finding, trace *simulate.Trace) bool {
		source, rest, _ := strings.Cut(f.Name, " -> ")
		if strings.Fields(rest)[0] == source && (strings.Contains(f.Message, "fanout ignores") || strings.Contains(f.Message, "every message matches")) {
			// An exchange that is bound to itself shows the match as a note, not as a step.
			return slices.ContainsFunc(trace.Steps[1].Notes, func(note string) bool { return strings.Contains(note, "not entered again") })
		}
		used := slices.ContainsFunc(trace.Steps, func(s simulate.Step) bool {
			return s.Via == simulate.ViaBinding && s.Where == strings.Fields(rest)[0] && trace.Steps[s.Parent-1].Where == source &&
				(!strings.Contains(f.Message, "text") || strings.Contains(f.Name, "("+s.Binding+")"))
		})
		if strings.Contains(f.Message, "matches no message") {
			return !slices.ContainsFunc(trace.Steps, func(s simulate.Step) bool { return s.Parent == 2 && s.Binding == `{"x-match":"any"}` })
		}
		return used != (strings.Contains(f.Message, "text") || strings.Contains(f.Name, `"x-match":"any"`) && strings.Contains(f.Message, "skip"))
	},
	"alternate-ineffective": isDropped,
	"alternate-missing":     isDropped,
	"expires-drops-messages": func(f Finding, trace *simulate.Trace) bool {
		return endsAs(trace, func(e simulate.Ending) bool { return e.Reason == simulate.QueueExpired && e.Where == f.Name })
	},
	"shovel-unroutable": func(f Finding, trace *simulate.Trace) bool {
		return endsAs(trace, func(e simulate.Ending) bool { return e.Reason == simulate.Unroutable && e.Link == "shovel "+f.Name })
	},
	"shovel-loop": func(f Finding, trace *simulate.Trace) bool {
		return len(trace.Loops) > 0 && countSteps(trace, simulate.StepShovel, f.Name) > 1
	},
	"shovel-overflow": func(_ Finding, trace *simulate.Trace) bool {
		return endsAs(trace, func(e simulate.Ending) bool { return e.Reason == simulate.DeliveryLimit })
	},
	"link-ack-unsafe": func(_ Finding, trace *simulate.Trace) bool {
		return endsAs(trace, func(e simulate.Ending) bool { return e.Reason == simulate.MaxLength })
	},
	"federation-displaced": func(_ Finding, trace *simulate.Trace) bool {
		return !slices.ContainsFunc(trace.Steps, func(s simulate.Step) bool { return s.Kind == simulate.StepFederation })
	},
	"publish-denied":   func(_ Finding, trace *simulate.Trace) bool { return trace.Publish == simulate.Refused },
	"permission-broad": func(_ Finding, trace *simulate.Trace) bool { return trace.Publish == simulate.Accepted },
	"not-durable":      func(f Finding, trace *simulate.Trace) bool { return arrivals(trace)[string(f.Kind)+" "+f.Name] > 0 },
}

func countSteps(trace *simulate.Trace, kind simulate.StepKind, where string) (count int) {
	for _, step := range trace.Steps {
		if step.Kind == kind && step.Where == where {
			count++
		}
	}
	return count
}

func loops(f Finding, trace *simulate.Trace, hot bool) bool {
	return slices.ContainsFunc(trace.Loops, func(l simulate.Loop) bool {
		return (l.PeriodMillis == 0) == hot && slices.ContainsFunc(l.Queues, func(q string) bool { return strings.Contains(f.Message, " "+q+" (") })
	})
}

// witnessOptional are the rules of which only some findings are about a message.
var witnessOptional = []string{"undeclared-reference", "binding-type-mismatch", "link-ack-unsafe", "federation-displaced", "permission-broad", "link-end-missing"}

// notDrawn are the rules that no random topology breaks.
var notDrawn = []string{"shovel-overflow", "publish-denied", "dead-letter-mixed", "dead-letter-queue-idle", "alternate-on-delayed", "delay-ladder-gap"}

func isDropped(_ Finding, trace *simulate.Trace) bool {
	return endsAs(trace, func(e simulate.Ending) bool { return e.Reason == simulate.Unroutable }) || trace.Publish == simulate.Returned
}

// readWitness reads the arguments back as the simulate command does.
func readWitness(t *testing.T, arguments []string, vhost *string) topology.Scenario {
	t.Helper()
	s := topology.Scenario{Message: topology.Message{Headers: topology.Table{}}, Reject: map[string]int{}, Requeue: map[string]int{}}
	flags := flag.NewFlagSet("witness", flag.ContinueOnError)
	flags.StringVar(&s.Message.Exchange, "exchange", "", "")
	flags.StringVar(&s.Message.Key, "key", "", "")
	flags.StringVar(&s.Message.User, "user", "", "")
	flags.StringVar(vhost, "vhost", *vhost, "")
	flags.BoolVar(&s.Message.Mandatory, "mandatory", false, "")
	flags.Func("headers", "", func(text string) error { return s.Message.Headers.UnmarshalJSON([]byte(text)) })
	flags.Func("full", "", func(queue string) error { s.Full = append(s.Full, queue); return nil })
	flags.Func("header", "", func(text string) error {
		name, value, _ := strings.Cut(text, "=")
		s.Message.Headers[name] = value
		return nil
	})
	flags.Func("expiration", "", func(text string) error {
		millis, err := units.ParseDuration(text)
		s.Message.ExpirationMillis = &millis
		return err
	})
	for name, counts := range map[string]map[string]int{"reject": s.Reject, "requeue": s.Requeue} {
		flags.Func(name, "", func(text string) (err error) {
			queue, count, counted := strings.Cut(text, "=")
			if counts[queue] = topology.EveryTime; counted {
				counts[queue], err = strconv.Atoi(count)
			}
			return err
		})
	}
	if err := flags.Parse(arguments); err != nil {
		t.Fatal(err)
	}
	return s
}

func alone(vhost *topology.Vhost) *topology.Topology {
	return &topology.Topology{Vhosts: []*topology.Vhost{vhost}}
}

// mayNeedABacklog is for a limit that acts only while a shovel is behind, which it never is in a trace.
func mayNeedABacklog(f Finding, vhost *topology.Vhost) bool {
	return !strings.HasPrefix(f.Rule, "shovel-") && slices.ContainsFunc(vhost.Shovels, func(s *topology.Shovel) bool { return s.From.Queue != "" })
}

// replay runs the witness of each routing finding, and returns the findings.
func replay(t *testing.T, name string, all *topology.Topology) (findings []Finding) {
	t.Helper()
	simulators := map[string]*simulate.Simulator{}
	for _, resolved := range all.Resolve() {
		simulators[resolved.Vhost.Name] = simulate.New(resolved)
		findings = append(findings, slices.DeleteFunc(Check(resolved, Options{}), func(f Finding) bool { return shows[f.Rule] == nil && f.Witness == nil })...)
	}
	for _, f := range findings {
		if shows[f.Rule] == nil {
			t.Errorf("%s: nothing says what the witness of %s must show", name, f.Rule)
			continue
		}
		if f.Witness == nil && (slices.Contains(witnessOptional, f.Rule) || mayNeedABacklog(f, all.Vhost(f.Vhost))) {
			continue
		}
		if f.Witness == nil {
			t.Errorf("%s: no witness: %s\n%s", name, describe(f), topotest.DescribeLinked(all))
			continue
		}
		vhost := f.Vhost
		arguments, explores := f.Witness, f.Witness[len(f.Witness)-1] == "--explore"
		if explores {
			arguments = arguments[:len(arguments)-1]
		}
		scenario := readWitness(t, arguments, &vhost)
		trace, err := simulators[vhost].Run(scenario)
		if explores {
			trace, err = simulators[vhost].Explore(scenario.Message)
		}
		if err != nil || !shows[f.Rule](f, trace) {
			t.Errorf("%s: %q in %s does not show (%v) %s\n%s", name, f.Witness, vhost, err, describe(f), topotest.DescribeLinked(all))
		}
	}
	return findings
}

func TestWitnessesOfFixturesAndExamples(t *testing.T) {
	for _, rule := range Rules() {
		replay(t, rule.Name, alone(resolveText(t, "bad.yaml", rule.Bad).Vhost))
	}
	for _, pattern := range []string{"testdata/*.yaml", "../examples/*.yaml", "../examples/broken/*.yaml"} {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			replay(t, path, topotest.LoadExample(t, path))
		}
	}
}

// withLimits is a random vhost in which some queues that have a length limit refuse messages at it.
func withLimits(seed int) *topology.Vhost {
	random := topotest.Seeded(seed)
	vhost := random.Vhost()
	for _, queue := range vhost.Queues {
		if queue.Arguments["x-max-length"] != nil && random.IntN(2) == 0 {
			queue.Arguments["x-overflow"] = []string{"reject-publish", "reject-publish-dlx"}[random.IntN(2)]
		}
	}
	return vhost
}

func TestWitnessesOfRandomTopologies(t *testing.T) {
	t.Parallel()
	replayed := map[string]int{}
	for seed := range *witnessSeeds {
		findings := replay(t, "seed "+strconv.Itoa(seed), alone(withLimits(seed)))
		if seed%4 == 0 {
			findings = append(findings, replay(t, "linked seed "+strconv.Itoa(seed), topotest.Seeded(seed).Linked())...)
		}
		for _, f := range findings {
			replayed[f.Rule]++
		}
	}
	for rule := range shows {
		if replayed[rule] == 0 && !slices.Contains(slices.Concat(witnessOptional, notDrawn), rule) {
			t.Errorf("no topology had a finding of %s", rule)
		}
	}
	t.Log(replayed)
}
