package topology

import (
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// flat gives the topology as render writes it.
func flat(t *testing.T, loaded *Topology) string {
	t.Helper()
	text, err := loaded.FlatYAML()
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestAUseReadsAsIfItWereWrittenOut(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"defaults, lists and the name": {
			`templates: {t: {params: {keys: null, limit: 7}, queues: {'${name}': {max_length: '${limit}', bindings: [{exchange: x, keys: '${keys}'}]}, '${name}.dead': }}}
use: {t: {a: {keys: [k, l]}, b: {keys: m, limit: '${N}'}}}`,
			`queues: {a: {max_length: 7, bindings: [{exchange: x, keys: [k, l]}]}, a.dead: , b: {max_length: 5, bindings: [{exchange: x, key: m}]}, b.dead: }`,
		},
		"an argument keeps its type": {
			`templates: {t: {params: {a: 1, b: '1', c: '${N}', d: !!str '${N}', e: [1, '1']}, queues: {q: {arguments: {a: '${a}', b: '${b}', c: '${c}', d: '${d}', e: '${e}', f: !!str '${a}', n: '${name}'}}}}}
use: {t: {42: }}`,
			`queues: {q: {arguments: {a: 1, b: '1', c: 5, d: '5', e: [1, '1'], f: '1', n: '42'}}}`,
		},
		"a mapping, merged or whole": {
			`templates: {t: {params: {extra: {}, dead: false}, queues: {'${name}': {<<: '${extra}', dead_letter: '${dead}'}}}}
use: {t: {a: {extra: {max_length: 1}, dead: {queue: b}}, b: }}`,
			`queues: {a: {max_length: 1, dead_letter: {queue: b}}, b: }`,
		},
		"parameters hide variables, but not in a use": {
			`templates: {t: {params: {N: 1, ENV: null}, queues: {'q${N}.${ENV}.${OFF}': }}}
use: {t: {a: {ENV: 'x${N}'}}}`,
			`queues: {q1.x5.false: }`,
		},
		"a default may use the name and other parameters": {
			`templates: {t: {params: {queue: '${name}.${team}', dead: '${queue}.dead', team: null, suffix: ''}, queues: {'${dead}${suffix}': }}}
use: {t: {a: {team: b}}}`,
			`queues: {a.b.dead: }`,
		},
		"nothing is expanded twice": {
			`templates: {t: {params: {a: '$${N}', b: $, c: '${NESTED}'}, queues: {'${a}': , '${b}${N}': , '${c}': , '$${name}': , '${name}!': }}}
use: {t: {'$${ENV}': }}`,
			`queues: {'$${N}': , $5: , '$${ENV}': , '$${name}': , '$${ENV}!': }`,
		},
		"false from a parameter undoes a default": {
			`defaults: {queue: {max_length: 1}}
templates: {t: {params: {limit: null}, queues: {'${name}': {max_length: '${limit}'}}}}
use: {t: {a: {limit: false}, b: {limit: '${OFF}'}}}`,
			`queues: {a: , b: }`,
		},
		"the vhost and defaults of the document that uses it": {
			`vhost: v
defaults: {queue: {type: quorum}}
use: {t: {a: }}
---
x-wait: &wait {consumed: false}
templates: {t: {queues: {'${name}': *wait}, permissions: {'${name}': {read: '^${name}$'}}}}`,
			`{vhost: v, queues: {a: {type: quorum, consumed: false}}, permissions: {a: {read: ^a$}}}`,
		},
	} {
		if diff := cmp.Diff(flat(t, mustParse(t, c.want)), flat(t, mustParse(t, c.text))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestAMistakeInATemplateOrItsUseGetsOneProblem(t *testing.T) {
	const service = "templates:\n  t:\n    params: {keys: null, limit: 1}\n    queues:\n      ${name}: {max_length: '${limit}'}\nuse:\n"
	for text, want := range map[string]string{
		service + "  t: {a: {}}":                                `7:7: "a" does not give parameter "keys"`,
		service + "  t: {a: {kyes: k}}":                         `7:11: template "t" has no parameter "kyes": did you mean "keys"`,
		service + "  t: {a: {keys: k, name: b}}":                `7:20: name is always that of the use`,
		service + "  t: {a: {keys: }}":                          `7:11: keys has no value`,
		service + "  t: {a: {keys: '${UNSET}'}}":                `7:17: variable UNSET is unset`,
		service + "  t: {a: {keys: k, limit: many}}":            `5:29: max_length cannot be "many".*as used by "a" at t.yaml:7:7`,
		service + "  t: [a]":                                    `7:6: the uses of a template must be a mapping`,
		service + "  tt: {a: {}}":                               `7:3: there is no template "tt": did you mean "t"`,
		"use: {t: {a: }}":                                       `1:7: there is no template "t": declare it`,
		"templates: {t: {use: {}}}":                             `1:17: .*cannot use another`,
		"templates: {t: {params: [a]}}":                         `1:25: params must be a mapping`,
		"templates: {t: {params: {a-b: 1}}}":                    `1:26: .*could not refer`,
		"templates: {t: }\n---\ntemplates: {t: }":               `3:13: template "t" is declared twice`,
		"use: {t: {a: }}\n---\ntemplates: {t: {":                `invalid YAML|not closed`,
		"templates: {t: {queues: {q: }}}\nuse: {t: {a: , b: }}": `1:26: queue "q" is declared twice.*put \$\{name\} in its name`,
		"templates: {t: {params: {limit: 1}, queues: {q: {max_length: '${limt}'}}}}\nuse: {t: {a: }}": `1:62: variable limt .*did you mean "limit"`,
		"templates: {t: {params: {k: [a]}, queues: {'q${k}': }}}\nuse: {t: {a: }}":                    `1:44: parameter k is a list`,
		"templates: {t: {params: {a: '${b}', b: 1}}}\nuse: {t: {a: }}":                                `1:29: .*list that parameter before`,
		"templates: {t: &t {queues: *t}}\nuse: {t: {a: }}":                                            `alias refers to itself`,
	} {
		if problems := problemsOf(t, text); len(problems) != 1 || !regexp.MustCompile(want).MatchString(problems.Error()) {
			t.Errorf("%s\ngot:  %v\nwant: %s", text, problems, want)
		}
	}
}
