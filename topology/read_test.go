package topology

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

func testVariables(name string) string {
	return map[string]string{"ENV": "prod", "N": "5", "OFF": "false", "NESTED": "${ENV}"}[name]
}

func mustParse(t testing.TB, text string) *Topology {
	t.Helper()
	loaded, err := Parse("t.yaml", []byte(text), Options{Variable: testVariables})
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, text)
	}
	return loaded
}

func problemsOf(t *testing.T, text string) Problems {
	t.Helper()
	_, err := Parse("t.yaml", []byte(text), Options{Variable: testVariables})
	problems, ok := errors.AsType[Problems](err)
	if !ok {
		t.Fatalf("got %v, want problems", err)
	}
	return problems
}

func wholeLine(pos Position) string {
	before, value, after := pos.Excerpt(maxFileBytes)
	return before + value + after
}

const binding = "queues:\n  q:\n    bindings:\n      - exchange: x\n        "

func TestEachMistakeGetsOneProblemAtItsPlace(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"hash as key":            {binding + "key: #\n", `5:14: key has no value.*unquoted #.*write '#'`},
		"hash pattern as key":    {binding + "key: #.error\n", `5:14: .*write '#.error'`},
		"hash in a block list":   {binding + "keys:\n          - #\n          - a\n", `6:13: .*unquoted #`},
		"hash as keys":           {binding + "keys: #\n", `5:15: .*unquoted #`},
		"hash as dead key":       {"queues:\n  q:\n    dead_letter:\n      exchange: x\n      routing_key: #\n", `5:20: .*unquoted #`},
		"hash in flow list":      {binding + "keys: [a, #]\n", `5:19: an unquoted #`},
		"hash in flow map":       {"queues:\n  q:\n    bindings:\n      - {key: #, exchange: x}\n  r: {}\n", `4:15: an unquoted #`},
		"hash last in flow map":  {"queues:\n  q:\n    bindings:\n      - {exchange: x, key: #}\n      - {exchange: y}\n", `4:28: an unquoted #`},
		"star pattern":           {binding + "key: *.error\n", `5:14: an unquoted \*.*quotes`},
		"star":                   {binding + "key: *\n", `5:14: an unquoted \*`},
		"star word":              {binding + "key: *foo\n", `5:14: .*unknown anchor.*quotes`},
		"variable in flow":       {"queues:\n  q:\n    bindings: [{exchange: x, key: ${V}}]\n", `3:35: an unquoted \$\{`},
		"escape":                 {"policies:\n  p:\n    pattern: \"^a\\.b\"\n", `3:17: .*backslash.*single quotes`},
		"tag":                    {binding + "key: !x\n", `5:14: an unquoted !`},
		"anchor":                 {binding + "key: &x\n", `5:14: .*unquoted &`},
		"null":                   {binding + "key: null\n", `5:14: .*write 'null'`},
		"tilde":                  {binding + "key: ~\n", `5:14: .*write '~'`},
		"duplicate":              {"queues:\n  q: {}\n  q: {}\n", `3:3: "q" in queues is declared twice, first at t.yaml:2:3`},
		"duplicate document":     {"queues: {q: {}}\n---\nqueues: {q: {}}\n", `3:10: queue "q" is declared twice, first at t.yaml:1:10`},
		"old name declared":      {"queues:\n  a: {}\n  b: {renamed_from: a}\n", `3:21: .*still declared at t.yaml:2:3`},
		"renamed from itself":    {"queues:\n  a: {renamed_from: a}\n", `2:21: .*still declared`},
		"renamed twice":          {"queues:\n  b: {renamed_from: a}\n  c: {renamed_from: a}\n", `3:21: .*both renamed from "a"`},
		"renamed from ours":      {"queues:\n  b: {renamed_from: rmqtopo.lock}\n", `2:7: renamed_from must name one of your queues`},
		"misspelt":               {"queues:\n  q: {mesage_ttl: 5s}\n", `2:7: .*did you mean "message_ttl"`},
		"broker spelling":        {"queues:\n  q: {x-message-ttl: 5}\n", `2:7: .*did you mean "message_ttl"`},
		"routing_key":            {binding + "routing_key: a\n", `5:9: .*did you mean "key"`},
		"no space":               {"queues:\n  q: {type:quorum}\n", `2:7: .*space after the colon`},
		"leading zero":           {"queues:\n  q: {max_length: 010}\n", `2:19: .*leading zero`},
		"leading zero header":    {binding + "headers: {zip: 08}\n", `5:24: .*leading zero`},
		"exponent":               {"queues:\n  q: {max_length: 1e3}\n", `2:19: .*not a whole number`},
		"fraction":               {"queues:\n  q: {max_length: 1.5}\n", `2:19: .*not a whole number`},
		"unit":                   {"queues:\n  q: {message_ttl: 5min}\n", `2:20: .*"min" is not a unit`},
		"yes":                    {"queues:\n  q: {durable: yes}\n", `2:16: durable must be true or false`},
		"tab":                    {"queues:\n  a: {}\n\tq: {}\n", `3:1: a tab`},
		"indentation":            {"queues:\n  q:\n    bindings:\n      - exchange: x\n        key: a\n       match: all\n", `6:8: .*indentation`},
		"no-break space":         {"version:\u00a01\nvhost: a\n", `1:9: this is a no-break space`},
		"code fence":             {"```yaml\nversion: 1\n```\n", `1:1: this is a Markdown code fence`},
		"JSON NaN":               {`{"queues": [NaN]}`, `1:13: .*double quotes`},
		"first line":             {"version: : 1\n", `1:10: invalid YAML`},
		"unclosed quote":         {"queues:\n  q:\n    description: \"a\n  r:\n    description: \"b\"\n", `3:18: this quote is not closed`},
		"unclosed bracket":       {"queues:\n  q: {type: quorum\n  r: {}\n", `2:6: .*closed`},
		"broken later document":  {"version: 1\n---\nqueues: [\n", `^t.yaml:3:`},
		"control character":      {"version: 1\nvhost: a\x07\n", `2:9: invalid YAML`},
		"empty":                  {"# nothing\n---\n", `1:1: the file is empty`},
		"empty mapping":          {"{}", `1:1: the file is empty`},
		"list of queues":         {"queues:\n  - name: q\n", `2:3: .*without a leading -`},
		"future format":          {"version: 2\nthings: {}\n", `1:10: .*format version 1`},
		"broker version":         {"rabbitmq: 3.8\n", `1:11: rabbitmq cannot be "3.8"`},
		"versions disagree":      {"rabbitmq: 3.13\n---\nrabbitmq: 4.2\n", `3:11: rabbitmq of vhost "/" is "4.2" here and "3.13" at t.yaml:1:11`},
		"no exchange type":       {"exchanges:\n  x: {}\n", "2:3: .*needs a `type`"},
		"exchange type":          {"exchanges:\n  x: {type: topc}\n", `2:13: .*did you mean "topic"`},
		"built-in changed":       {"exchanges:\n  amq.topic: {type: direct}\n", `2:3: .*built-in topic`},
		"argument twice":         {"queues:\n  q: {message_ttl: 1s, arguments: {x-message-ttl: 5}}\n", `argument x-message-ttl is declared twice`},
		"type twice":             {"queues:\n  q: {type: quorum, arguments: {x-queue-type: classic}}\n", `argument x-queue-type is declared twice`},
		"two dead-letter forms":  {"queues:\n  q: {dead_letter: {queue: a, exchange: b}}\n", `2:21: .*cannot go with`},
		"unset variable":         {"vhost: a${MISSING}\n", `1:8: variable MISSING is unset`},
		"bad variable":           {"vhost: ${a b}\n", `1:8: .*\$\$\{`},
		"test checks nothing":    {"tests:\n  - {name: a, publish: {exchange: x}, expect: {}}\n", `2:39: expect checks nothing`},
		"misspelt reason":        {"tests:\n  - {name: a, publish: {exchange: x}, expect: {reason: expird}}\n", `2:56: .*did you mean "expired"`},
		"keys without brackets":  {binding + "keys: a.b, c.d\n", `5:15: keys must be a list`},
		"keys without dashes":    {binding + "keys:\n          a\n          b\n", `6:11: keys must be a list`},
		"globs without brackets": {"prune:\n  except: a.*,b.*\n", `2:11: except must be a list`},
		"entry indented further": {"prune:\n  except:\n    - a.*\n      - b.*\n", `3:7: the next entry is indented further`},
		"typographic quotes":     {binding + "key: “a.b”\n", `5:14: these are typographic quotes`},
		"thousands":              {"queues:\n  q: {max_length: 1,000}\n", `2:21: .*write 1000`},
		"float too large":        {binding + "headers: {a: 1e999}\n", `1e999: value out of range`},
		"line separator":         {"# a\u2028b\nqueues: {}\n", `1:4: the invisible character U\+2028`},
		"merge conflict":         {"version: 1\n<<<<<<< HEAD\nvhost: a\n=======\nvhost: b\n>>>>>>> x\n", `2:1: this is a merge conflict`},
		"cyclic alias":           {"queues:\n  q: {arguments: {a: &a [*a]}}\n", `alias refers to itself`},
		"cyclic merge":           {"queues:\n  q: &a {<<: *a}\n", `alias refers to itself`},
		"alias bomb":             {aliasBomb(), `aliases, .* add more than`},
		"latin-1":                {"version: 1\nvhost: caf\xe9\n", `2:11: .*not UTF-8`},
		"UTF-16 with no mark":    {"v\x00:\x00", `without a byte order mark`},
		"JSON trailing comma":    {"{\"queues\": [\n  {\"name\": \"q\"},\n]}", `2:16: .*remove the comma`},
		"JSON comment":           {"{\n // note\n \"queues\": []}", `2:2: .*no comments`},
		"JSON cut off":           {"{\"queues\": [\n", `1:12: .*cut off`},
		"other JSON":             {`{"name": "app"}`, `is not a topology`},
		"JSON without a name":    {"{\"queues\": [\n{\"durable\": true}]}", "2:1: a queue needs `name`"},
	} {
		t.Run(name, func(t *testing.T) {
			problems := problemsOf(t, c.text)
			if len(problems) != 1 || !regexp.MustCompile(c.want).MatchString(problems[0].String()) {
				t.Errorf("got:\n%v\nwant one problem matching %s", problems, c.want)
			}
		})
	}
}

func aliasBomb() string {
	text := "x-a: &a [x, x, x, x, x, x, x, x, x]\n"
	for level := 'b'; level <= 'j'; level++ {
		text += "x-" + string(level) + ": &" + string(level) + " [" + strings.Repeat("*"+string(level-1)+", ", 9) + "]\n"
	}
	return text + "queues: {q: {arguments: {a: *j}}}\n"
}

func TestAllProblemsComeInOneRun(t *testing.T) {
	var lines []int
	for _, problem := range problemsOf(t, "exchanges:\n  x: {type: nope}\nqueus: {}\nqueues:\n  q: {max_length: many}\n---\nqueues: [\n") {
		lines = append(lines, problem.Pos.Line)
	}
	if diff := cmp.Diff([]int{2, 3, 5, 7}, lines); diff != "" {
		t.Error(diff)
	}
}

func TestSettingsBecomeArguments(t *testing.T) {
	for text, want := range map[string]string{
		"{message_ttl: 1h30m, expires: 7d, max_length: '1_000'}":                               `{"x-expires":604800000,"x-max-length":1000,"x-message-ttl":5400000,"x-queue-type":"classic"}`,
		"{type: Stream, max_length_bytes: 1GiB, max_age: 7D}":                                  `{"x-max-age":"7D","x-max-length-bytes":1073741824,"x-queue-type":"stream"}`,
		"{dead_letter: {queue: '010'}, overflow: Drop-Head}":                                   `{"x-dead-letter-exchange":"","x-dead-letter-routing-key":"010","x-overflow":"drop-head","x-queue-type":"classic"}`,
		"{type: quorum, delivery_limit: unlimited}":                                            `{"x-delivery-limit":-1,"x-queue-type":"quorum"}`,
		"{single_active_consumer: false, message_ttl: '${OFF}'}":                               `{"x-queue-type":"classic"}`,
		"{max_length: '${N}', message_ttl: '${T:-2}s'}":                                        `{"x-max-length":5,"x-message-ttl":2000,"x-queue-type":"classic"}`,
		"{arguments: {x-queue-type: quorum}}":                                                  `{"x-queue-type":"quorum"}`,
		"{<<: [{max_length: 1, expires: 1}, {max_length: 2, message_ttl: 2}], expires: 3}":     `{"x-expires":3,"x-max-length":1,"x-message-ttl":2,"x-queue-type":"classic"}`,
		"{arguments: {a: 1, b: 1.0, c: '1', d: true, e: yes, f: 2024-01-01, g: [{h: 1e3}]}}":   `{"a":1,"b":1.0,"c":"1","d":true,"e":"yes","f":"2024-01-01","g":[{"h":1000.0}],"x-queue-type":"classic"}`,
		"\n    arguments:\n      a: ${N}\n      b: '${N}'\n      c: $${N}\n      d: ${NESTED}": `{"a":5,"b":"5","c":"${N}","d":"${ENV}","x-queue-type":"classic"}`,
	} {
		queue := mustParse(t, "queues:\n  q: "+text).Vhosts[0].Queues[0]
		if got := queue.BrokerArguments(DefaultVersion()).String(); got != want {
			t.Errorf("%s:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestDefaults(t *testing.T) {
	vhost := Resolve(mustParse(t, `
vhost: {name: v, default_queue_type: quorum}
defaults:
  exchange: {type: topic, alternate_exchange: unrouted}
  queue: {message_ttl: 1s, delivery_limit: unlimited, dead_letter: {exchange: x, routing_key: k}, arguments: {a: 1}}
exchanges: {x: , unrouted: , own: {alternate_exchange: false}, theirs: {external: true}, amq.topic: }
queues:
  plain:
  own: {message_ttl: 2s, delivery_limit: 3, dead_letter: {exchange: y}, arguments: {b: 2}}
  raw: {arguments: {x-message-ttl: 3, x-delivery-limit: 4}, dead_letter: false}
  none: {message_ttl: false, delivery_limit: false, dead_letter: false, arguments: false, auto_delete: true}
  theirs: {external: true}
---
vhost: v
queues: {later: }
`).Vhosts[0])
	for name, want := range map[string]string{
		"plain":  `{"a":1,"x-dead-letter-exchange":"x","x-dead-letter-routing-key":"k","x-delivery-limit":-1,"x-message-ttl":1000,"x-queue-type":"quorum"}`,
		"own":    `{"a":1,"b":2,"x-dead-letter-exchange":"y","x-delivery-limit":3,"x-message-ttl":2000,"x-queue-type":"quorum"}`,
		"raw":    `{"a":1,"x-delivery-limit":4,"x-message-ttl":3,"x-queue-type":"quorum"}`,
		"none":   `{"x-queue-type":"classic"}`,
		"theirs": `{"x-queue-type":"quorum"}`,
		"later":  `{"x-queue-type":"quorum"}`,
	} {
		if got := vhost.Queue(name).BrokerArguments(vhost.Version).String(); got != want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, want)
		}
	}
	for name, want := range map[string]bool{"x": true, "unrouted": false, "own": false, "theirs": false, "amq.topic": false} {
		if got := vhost.Exchange(name).AlternateExchange.Set; got != want {
			t.Errorf("exchange %s has an alternate: %t, want %t", name, got, want)
		}
	}
	if plain, own := vhost.Queue("plain").MessageTTL.From.Pos, vhost.Queue("own").MessageTTL.From.Pos; plain.String() != "t.yaml:5:24" || own.String() != "t.yaml:9:22" {
		t.Errorf("the TTLs come from %s and %s", plain, own)
	}
}

func TestDocumentsMerge(t *testing.T) {
	const stub = "queues: {q: {external: true, bindings: [{exchange: amq.topic, key: a}]}}\nprune: {only: [a]}\n"
	const declaration = "queues: {q: {max_length: 1, bindings: [{exchange: amq.topic, key: b}]}}\nprune: {only: [a, b]}\n"
	for _, text := range []string{stub + "---\n" + declaration, declaration + "---\n" + stub} {
		vhost := mustParse(t, text).Vhosts[0]
		if len(vhost.Queues) != 1 || vhost.Queues[0].External || len(vhost.Bindings) != 2 || len(vhost.Prune.Only) != 2 {
			t.Errorf("merged to %+v", vhost)
		}
	}
}

func TestKeysStayAsTyped(t *testing.T) {
	loaded := mustParse(t, binding+"keys: [010, 1.10, 1e3, yes, 2024-01-01, order.#, '', order.*]\n      - exchange: x\n        key: a #\n")
	var keys []string
	for _, b := range loaded.Vhosts[0].Bindings {
		keys = append(keys, b.Key)
	}
	if diff := cmp.Diff([]string{"010", "1.10", "1e3", "yes", "2024-01-01", "order.#", "", "order.*", "a"}, keys); diff != "" {
		t.Error(diff)
	}
	if len(loaded.Notices) != 1 || !strings.Contains(loaded.Notices[0].String(), `7:14: the # after this key is a comment`) {
		t.Errorf("notices: %v", loaded.Notices)
	}
}

func TestEncodingsReadAlike(t *testing.T) {
	for _, clean := range []string{"queues:\n  zähler: {max_length: 1}\n", "{\"queues\": [\n {\"name\": \"zähler\"}]}\n"} {
		variants := []string{"\uFEFF" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r")}
		for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
			encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
			if err != nil {
				t.Fatal(err)
			}
			variants = append(variants, encoded)
		}
		want := mustParse(t, clean).Vhosts[0].Queues[0]
		for _, variant := range variants {
			got := mustParse(t, variant).Vhosts[0].Queues[0]
			if got.Name != "zähler" || got.Pos.String() != want.Pos.String() || wholeLine(got.Pos) != wholeLine(want.Pos) {
				t.Errorf("%q gives %q at %s", variant, got.Name, got.Pos)
			}
		}
	}
}

func TestUnusualButSoundFilesAreRead(t *testing.T) {
	for name, text := range map[string]string{
		"a YAML 1.2 directive":          "%YAML 1.2\n---\nqueues: {a: {}, b: {}}\n",
		"files joined with their marks": "\uFEFFqueues: {a: {}}\r\n---\r\n\uFEFFqueues: {b: {}}\r\n",
		"lists of one, and odd entries": "queues: {a: {}, b: {}}\nprune:\n  only: 'a, b'\n  except:\n    - a - b\n",
	} {
		t.Run(name, func(t *testing.T) {
			if queues := mustParse(t, text).Vhosts[0].Queues; len(queues) != 2 {
				t.Errorf("got %d queues", len(queues))
			}
		})
	}
}

func TestOversizedInputIsRefused(t *testing.T) {
	for want, text := range map[string]string{
		"limit of 32 MiB":           strings.Repeat(" ", maxFileBytes+1),
		"limit of 2 million values": "x-a: [" + strings.Repeat("a,", maxSeparators/2) + "]",
		"limit of 4 million values": `{"a": [` + strings.Repeat("1,", maxSeparators) + "1]}",
	} {
		if got := problemsOf(t, text).Error(); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestFolders(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"a.yaml": "queues: {a: }", "team/b.YML": "queues: {b: }", "c.json": `{"queues": [{"name": "c"}]}`,
		".git/d.yaml": "[", "README.md": "[", "rmqtopo.schema.json": Schema(), "empty/note.txt": "",
	} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	loaded, err := Load([]string{dir, filepath.Join(dir, "a.yaml"), "-"}, Options{Stdin: strings.NewReader("queues: {e: }")})
	if err != nil || len(loaded.Vhosts[0].Queues) != 4 {
		t.Errorf("got %v and %v, want four queues", loaded, err)
	}
	for path, want := range map[string]string{"empty": "has no .yaml", "missing.yaml": "cannot read it"} {
		if _, err := Load([]string{filepath.Join(dir, path)}, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}

func TestALinkedFolderIsNotPassedOverInSilence(t *testing.T) {
	folder := t.TempDir()
	if err := errors.Join(os.WriteFile(filepath.Join(folder, "a.yaml"), []byte("version: 1"), 0o600), os.Symlink(t.TempDir(), filepath.Join(folder, "shared"))); err != nil {
		t.Fatal(err)
	}
	loaded, err := Load([]string{folder}, Options{})
	if err != nil || len(loaded.Notices) != 1 || filepath.Base(loaded.Notices[0].Pos.File) != "shared" {
		t.Errorf("got %+v, %v", loaded, err)
	}
}
