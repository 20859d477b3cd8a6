package topology

import (
	"bytes"
	"errors"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func inProd(text string) (*Topology, error) {
	return Parse("t.yaml", []byte(text), Options{Environment: "prod", Variable: testVariables, Overrides: map[string]string{"GIVEN": "flag"}})
}

func TestAnEnvironmentReadsAsIfItWereWrittenOut(t *testing.T) {
	for name, c := range map[string]struct{ text, prod, want string }{
		"setting by setting": {
			`queues: {q: {max_length: 1, message_ttl: 1s, arguments: {a: 1, b: 2}, dead_letter: {exchange: x}}}`,
			`queues: {q: {max_length: 2, arguments: {b: 3}, dead_letter: {routing_key: k}}}`,
			`queues: {q: {max_length: 2, message_ttl: 1s, arguments: {a: 1, b: 3}, dead_letter: {exchange: x, routing_key: k}}}`,
		},
		"a list is replaced whole": {
			`queues: {q: {bindings: [{exchange: a}, {exchange: b}]}}`, `queues: {q: {bindings: [{exchange: c}]}}`, `queues: {q: {bindings: [{exchange: c}]}}`,
		},
		"false removes a setting, also one from the defaults": {
			"defaults: {queue: {expires: 1s, arguments: {a: 1, c: 1}}}\nqueues: {q: {max_length: 1, description: d, bindings: [{exchange: x}], arguments: {b: 1}}}\npolicies: {p: {pattern: a, priority: 1, definition: {expires: 1, max-length: 1}}}",
			`queues: {q: {max_length: false, expires: '${OFF}', description: false, bindings: false, arguments: {a: false, b: false}}}, policies: {p: {priority: false, definition: {expires: false}}}`,
			"queues: {q: {arguments: {c: 1}}}\npolicies: {p: {pattern: a, definition: {max-length: 1}}}",
		},
		"an alias of the object is a change like any other": {
			`queues: {q: &q {arguments: {a: 1, b: false}}}`, `queues: {q: *q}`, `queues: {q: {arguments: {a: 1}}}`,
		},
		"false is the value of a flag": {`queues: {q: }`, `queues: {q: {durable: false, consumed: false}}`, `queues: {q: {durable: false, consumed: false}}`},
		"objects come and go":          {`queues: {a: , b: }`, `queues: {a: false, c: {arguments: {f: false}}}`, `queues: {b: , c: {arguments: {f: false}}}`},
		"one form replaces another": {
			"queues: {q: {dead_letter: {queue: d, strategy: at-least-once}}}\nusers: {u: {password: p}}\nshovels: {s: {from: {queue: q}, to: {vhost: v, queue: q}}}",
			`queues: {q: {dead_letter: {exchange: x}}}, users: {u: {password_env: P}}, shovels: {s: {to: {uri_env: U}}}`,
			"queues: {q: {dead_letter: {exchange: x, strategy: at-least-once}}}\nusers: {u: {password_env: P}}\nshovels: {s: {from: {queue: q}, to: {uri_env: U, queue: q}}}",
		},
		"a dead_letter from the defaults is not lost": {
			"defaults: {queue: {dead_letter: {exchange: x}}}\nqueues: {q: }", `queues: {q: {dead_letter: {routing_key: k}}}`, `queues: {q: {dead_letter: {exchange: x, routing_key: k}}}`,
		},
		"defaults reach every document of the vhost, and no other": {
			"defaults: {queue: {type: classic, max_length: 1}}\nqueues: {a: , b: {type: stream}}\n---\nvhost: other\nqueues: {d: }\n---\nqueues: {c: }",
			`defaults: {queue: {type: quorum}}`,
			"queues: {a: {type: quorum, max_length: 1}, b: {type: stream, max_length: 1}, c: {type: quorum}}\n---\nvhost: other\nqueues: {d: }",
		},
		"after templates": {
			"templates: {t: {queues: {'${name}': {max_length: '${UNSET}'}}}}\nuse: {t: {a: }}", `queues: {a: {max_length: 2}}`, `queues: {a: {max_length: 2}}`,
		},
		"variables are below the flag and above the process": {
			`queues: {'${GIVEN}.${N}.${BOTH}': }`, `vars: {GIVEN: own, N: 6, BOTH: '${N}${ENV}'}`, `queues: {flag.6.6prod: }`,
		},
		"a file of environments alone is for the one vhost": {
			"vhost: shop-${STAGE}\nqueues: {q: }\n---\nversion: 1", `vars: {STAGE: p}, queues: {q: {max_length: 1}}`, "vhost: shop-p\nqueues: {q: {max_length: 1}}",
		},
		"documents add up": {
			"queues: {q: }\nenvironments: {prod: {cluster: c, queues: {q: {max_length: 1}}}}\n---\nqueues: {r: }", `cluster: c, queues: {q: {expires: 1s}}`,
			"cluster: c\nqueues: {q: {max_length: 1, expires: 1s}, r: }",
		},
		"a stub and its object get new bindings once": {
			"queues: {q: {external: true, bindings: [{exchange: a}]}}\n---\nqueues: {q: {bindings: [{exchange: b}]}}", `queues: {q: {bindings: [{exchange: c}]}}`, `queues: {q: {bindings: [{exchange: c}]}}`,
		},
		"tests go by name": {
			`tests: [{name: a, publish: {exchange: x}, expect: {after: 1s, reason: expired}}]`,
			`tests: [{name: a, expect: {after: 2s}}, {name: b, publish: {exchange: y}, expect: {queues: []}}]`,
			`tests: [{name: a, publish: {exchange: x}, expect: {after: 2s, reason: expired}}, {name: b, publish: {exchange: y}, expect: {queues: []}}]`,
		},
		"version, cluster, lint and prune": {
			"rabbitmq: '3.13'\ncluster: a\nlint: {rules: {a: off, b: off}}\nprune: {only: ['*'], except: [x], kinds: [queue]}",
			`rabbitmq: '4.1', cluster: b, lint: {rules: {a: error, b: false}}, prune: {only: [old.*], kinds: [policy]}`,
			"rabbitmq: '4.1'\ncluster: b\nlint: {rules: {a: error}}\nprune: {only: [old.*], except: [x], kinds: [policy]}",
		},
	} {
		loaded, err := inProd(c.text + "\nenvironments: {dev: {queues: {unseen: }}, prod: {" + c.prod + "}}")
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		want := mustParse(t, c.want)
		if diff := cmp.Diff(flat(t, want), flat(t, loaded)) + cmp.Diff(len(want.Vhosts[0].Bindings), len(loaded.Vhosts[0].Bindings)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestAMistakeInAnEnvironmentGetsOneProblem(t *testing.T) {
	for text, want := range map[string]string{
		"queues: {q: }":                                                                       `no environments, so none is called "prod"`,
		"environments: {prd: }":                                                               `1:1: there is no environment "prod": did you mean "prd"`,
		"environments: {prod: {clustr: c}}":                                                   `1:23: .*did you mean "cluster"`,
		"environments: {prod: {cluster: ''}}":                                                 `1:32: cluster is empty`,
		"environments: {prod: {vhost: v}}":                                                    `1:23: .*set STAGE under`,
		"environments: {prod: {vars: {A: [1]}}}":                                              `1:33: A must be a single value`,
		"environments: {prod: {queues: {q: false}}}":                                          `1:32: queues has no "q" to remove`,
		"queues: {q: }\nenvironments: {prod: {queues: {q: 5}}}":                               `2:35: a queue must be a mapping`,
		"queues: {q: }\nenvironments: {prod: {queues: {q: {typ: a}}}}":                        `2:36: .*did you mean "type"`,
		"environments: {prod: {cluster: a}}\n---\nenvironments: {prod: {cluster: b}}":         `3:23: "cluster" in environment "prod" is declared twice`,
		"vhost: a\n---\nvhost: b\n---\nenvironments: {prod: {defaults: {}}}":                  `5:23: the input has several vhosts`,
		"vhost: a\nqueues: {q: }\n---\nrabbitmq: '4.2'\nenvironments: {prod: {defaults: {}}}": `5:23: the input has several vhosts`,
		"cluster: a\nenvironments: {prod: }\n---\ncluster: b":                                 `4:10: cluster is "b" here and "a"`,
	} {
		_, err := inProd(text)
		if problems, _ := errors.AsType[Problems](err); len(problems) != 1 || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("%s\ngot:  %v\nwant: %s", text, err, want)
		}
	}
}

func TestAnEnvironmentsSlipsAreNoted(t *testing.T) {
	for text, want := range map[string]string{
		"queues: {billing: }\nenvironments: {prod: {queues: {biling: {max_length: 5}}}}":          `2:32: this adds queue biling.*"billing"`,
		"queues: {q: {max_length: '${LIMIT:-5}'}}\nenvironments: {prod: {vars: {LIMT: 9, B: 1}}}": `2:30: nothing uses the variable LIMT.*"LIMIT"`,
	} {
		loaded, err := inProd(text)
		if err != nil {
			t.Fatal(err)
		}
		wantOnly(t, loaded.Notices, want)
	}
}

func TestAnEnvironmentsVariablesAreNeverShown(t *testing.T) {
	_, err := inProd("environments: {dev: {vars: {A: hunter1}}, prod: {vars: {PW: hunter2}, clustr: c}}")
	problems, _ := errors.AsType[Problems](err)
	if len(problems) != 1 || strings.Contains(wholeLine(problems[0].Pos), "hunter") || !strings.Contains(wholeLine(problems[0].Pos), "clustr") {
		t.Errorf("got %v", err)
	}
}

func TestAnEnvironmentInAnotherFileKeepsItsPlacesAndSecrets(t *testing.T) {
	input := &Input{files: []inputFile{
		{"a.yaml", []byte("users: {u: {tags: [x]}, v: , w: {password: '${P}'}}")},
		{"envs/b.yaml", []byte("environments: {prod: {vars: {P: p}, users: {u: {password_file: secret}, v: {pass: hunter2}}}}")},
	}}
	_, err := input.Load(Options{Environment: "prod"})
	problems, _ := errors.AsType[Problems](err)
	if len(problems) != 1 || problems[0].Pos.String() != "envs/b.yaml:1:77" || strings.Contains(wholeLine(problems[0].Pos), "hunter2") {
		t.Fatalf("got %v", err)
	}
	input.files[1].content = bytes.Replace(input.files[1].content, []byte("pass:"), []byte("password:"), 1)
	loaded, err := input.Load(Options{Environment: "prod"})
	if err != nil {
		t.Fatal(err)
	}
	if users := loaded.Vhosts[0].Users; users[0].Password.File != filepath.Join("envs", "secret") || !users[2].Password.Literal {
		t.Errorf("got %+v and %+v", users[0].Password, users[2].Password)
	}
}

func TestFlatYAMLKeepsTheDefaultsThatAreStated(t *testing.T) {
	const text = "vhost: {name: v, description: '', tags: [], default_queue_type: classic}\nexchanges: {amq.topic: {extra_bindings: keep}}\nqueues: {a: {type: classic}, b: }"
	vhost := mustParse(t, flat(t, mustParse(t, text))).Vhosts[0]
	if !vhost.HasDescription || vhost.Tags == nil || vhost.DefaultQueueType != Classic || !vhost.Exchanges[0].KeepExtraBindings || vhost.Queues[0].TypeImplied || !vhost.Queues[1].TypeImplied {
		t.Errorf("got %s", flat(t, mustParse(t, text)))
	}
}

func TestAPasswordThatACommaEndsIsNotShown(t *testing.T) {
	for _, text := range []string{"users: {a: {password: abc,hunter2}}", "upstreams: {a: {uri: 'amqp://h',hunter2}}"} {
		problems := problemsOf(t, text)
		if shown := problems.Error() + wholeLine(problems[0].Pos); strings.Contains(shown, "hunter2") || !strings.Contains(shown, "a comma ends") {
			t.Errorf("got %s", shown)
		}
	}
}
