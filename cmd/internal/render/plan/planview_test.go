package plan

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/cmd/internal/render/findings"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

func diff(t *testing.T, old, updated string) *apply.Plan {
	var sides []*topology.Topology
	for _, document := range []string{old, updated} {
		side, err := topology.Parse("test.yaml", []byte("version: 1\n"+document), topology.Options{})
		if err != nil {
			t.Fatalf("%v in:\n%.2000s", err, document)
		}
		sides = append(sides, side)
	}
	return apply.Diff(sides[0], sides[1])
}

// repeat numbers the copies of a line wherever it has an N.
func repeat(count int, line string) string {
	var lines strings.Builder
	for i := range count {
		lines.WriteString(strings.ReplaceAll(line, "N", strconv.Itoa(i)) + "\n")
	}
	return lines.String()
}

// rendered is a comment as a GFM parser reads it.
type rendered struct {
	prose, code string
	headings    []string
}

var (
	ownMarkup = regexp.MustCompile(`^(<details><summary>[\d,]+ [a-z ]+</summary>|</details>)\n$`)
	// GitHub and GitLab look for these in whatever is not code.
	activeText = regexp.MustCompile(`[@#!~%&$<>\[\]|\\*_/` + "`" + `]|:\w+:|\b[0-9a-f]{7,40}\b|\w-\d|www\.`)
)

func render(t *testing.T, markdown string) (r rendered) {
	if len(markdown) > maxCommentBytes {
		t.Fatalf("the comment has %d bytes", len(markdown))
	}
	source := []byte(markdown)
	var prose, code strings.Builder
	open := 0
	document := goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Document, *ast.Paragraph, *ast.TextBlock, *ast.List, *ast.ListItem, *ast.Emphasis, *ast.CodeSpan:
			prose.WriteString(" ")
		case *ast.Heading:
			r.headings = append(r.headings, string(node.Lines().Value(source)))
		case *ast.FencedCodeBlock:
		case *ast.HTMLBlock:
			html := string(node.Lines().Value(source))
			if !ownMarkup.MatchString(html) {
				t.Fatalf("foreign HTML %q in:\n%s", html, markdown)
			}
			open += strings.Count(html, "<details") - strings.Count(html, "</details")
		case *ast.Text:
			if node.Parent().Kind() == ast.KindCodeSpan {
				code.WriteString(string(node.Value(source)) + "\n")
			} else {
				prose.Write(node.Value(source))
			}
		default:
			t.Fatalf("a name became a %s in:\n%s", node.Kind(), markdown)
		}
		return ast.WalkContinue, nil
	})
	if active := activeText.FindString(prose.String()); active != "" || open != 0 {
		t.Fatalf("%q outside code, or %d folds left open, in:\n%s", active, open, markdown)
	}
	r.prose, r.code = prose.String(), code.String()
	return r
}

func checkNameStaysText(t *testing.T, name string) {
	named := strings.NewReplacer("NAME", strings.ReplaceAll(strconv.Quote(name), "${", "$${"))
	plan := diff(t, named.Replace(`vhost: NAME
exchanges: {NAME: {type: direct}, by-header: {type: headers}}
queues:
  NAME: {max_length: 1, bindings: [{exchange: NAME, key: NAME}, {exchange: by-header, headers: {NAME: NAME}}]}
  source: {bindings: [{exchange: NAME, key: NAME}]}
policies: {NAME: {pattern: ^source$, definition: {dead-letter-exchange: NAME}}}
publishers: {NAME: {exchange: by-header, headers: {NAME: NAME}}}
`), named.Replace(`vhost: NAME
exchanges: {NAME: {type: direct}, by-header: {type: headers}}
queues: {NAME: {max_length: 2}, source: {}}
---
version: 1
vhost: second-vhost
`))
	plan.Cluster = &apply.Cluster{Name: name, Version: "4.2.5"}
	plan.Unmanaged = []apply.Unmanaged{{Kind: topology.KindQueue, Name: name}, {Kind: topology.KindBinding, Name: name}}
	plan.Changes[0].Hazards = append(plan.Changes[0].Hazards, apply.Hazard{Message: name, Blocks: true, Flag: "--allow-data-loss", Queue: name})
	markdown := Markdown(plan, findings.New([]validate.Finding{{Rule: "test", Message: "about " + name + " and " + name, Pos: topology.Position{File: name, Line: 1}}}).Findings)

	r := render(t, markdown)
	if got := strings.Join(r.headings[1:], ", "); got != "Hazards, Lint errors, Routing, Effective settings" {
		t.Fatalf("headings %q in:\n%s", got, markdown)
	}
	if shown := display.Name(name); !strings.Contains(r.code, "\n"+shown+" -> "+shown+" in vhost "+shown+"\n") {
		t.Fatalf("the route of %s is not spelt out in:\n%s", shown, markdown)
	}
}

func TestMarkdownKeepsNamesAsText(t *testing.T) {
	pieces := []string{
		"@team", "@org/team", "#12", "org/repo#12", "GH-12", "!12", "~label", "deadbeef", "a1b2c3d4", ":tada:", "$x$", "me@example.com",
		"https://example.com", "www.example.com", "[a](b)", "![a](b)", "<b>", "</details>", "<!--", "&amp;", "**a**", "_a_", "~~a~~",
		"`", "``", "```", "a|b", `\`, `"`, "{", "}", " ", "  ", "\n# a", "\n```\n", "\x1b[31m", "é", "\u202e", ",", ":", ")", "/close", "plain",
	}
	for _, piece := range pieces {
		checkNameStaysText(t, piece)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 150 {
		var name string
		for range 2 + random.IntN(4) {
			name += pieces[random.IntN(len(pieces))]
		}
		checkNameStaysText(t, name)
	}
}

func TestMarkdownFitsAComment(t *testing.T) {
	for _, padding := range []string{"", strings.Repeat("`", 240), strings.Repeat("é", 120), strings.Repeat("@ a ", 60)} {
		queue := `  "qN` + padding + `": `
		plan := diff(t,
			"exchanges:\n"+repeat(300, "  eN: {type: topic}")+"queues:\n"+repeat(300, queue+`{max_length: 1, bindings: [{exchange: eN, key: "k`+padding+`"}]}`)+
				"policies:\n"+repeat(50, `  "pN`+padding+`": {pattern: '^qN(\D|$)', definition: {message-ttl: 1N}}`),
			"exchanges:\n"+repeat(300, "  eN: {type: topic}")+"queues:\n"+repeat(300, queue+"{max_length: 2}"))
		var lintErrors []findings.Finding
		for i := range 500 {
			lintErrors = append(lintErrors, findings.Finding{Finding: validate.Finding{Rule: "test", Message: strings.Repeat(padding+"x ", 50)}})
			plan.Unmanaged = append(plan.Unmanaged, apply.Unmanaged{Kind: topology.KindQueue, Name: fmt.Sprint(padding, i), Spared: "it is in use"})
			plan.Changes[i].Hazards = append(plan.Changes[i].Hazards, apply.Hazard{Blocks: true, Flag: "--allow-data-loss", Queue: fmt.Sprint(padding, i)})
		}
		last := plan.Changes[len(plan.Changes)-1]
		last.Hazards = append(last.Hazards, apply.Hazard{Blocks: true, Message: "the gravest"})

		r := render(t, Markdown(plan, lintErrors))
		for _, want := range []string{"300 to replace", "300 routes lost", "the gravest", "loses keys such as", "more; ", "Cut to fit a comment"} {
			if !strings.Contains(r.prose, want) {
				t.Errorf("with names of %d bytes, the comment lacks %q", len(padding), want)
			}
		}
	}
}

func TestTextSummarisesLargeChanges(t *testing.T) {
	exchanges := "exchanges:\n  dlx: {type: fanout}\n" + repeat(1000, "  eN: {type: topic}")
	queues := func(settings string) string { return exchanges + "queues:\n" + repeat(1000, "  qN: {"+settings+"}") }
	spread, shared := queues("bindings: [{exchange: eN, key: kN}]"), queues("bindings: [{exchange: e0, key: kN}]")
	const dead = "  dead: {bindings: [{exchange: dlx}]}\n"
	for name, c := range map[string]struct {
		old, updated string
		want         []string
	}{
		"first apply":      {"vhost: /", spread, []string{"+ 1,000 queues: q0, q1, q10 and 997 more", "+ 1,000 bindings, such as e0 -> q0 (k0)"}},
		"scattered gains":  {exchanges, spread, []string{"+ 1,000 exchanges 1,000 routes gained"}},
		"one exchange":     {shared, queues(""), []string{"- e0 -> 1,000 queues loses keys such as k0, which now reach no queue, for q0"}},
		"scattered losses": {spread + "publishers: {last: {exchange: e999, keys: [k999]}}", queues(""), []string{"Routing - e999 -> q999 loses", "- 980 more exchanges 980 routes lost"}},
		"one policy": {shared + dead + "policies: {p: {pattern: ^q, definition: {dead-letter-exchange: dlx}}}", shared + dead, []string{
			"~ queues q0, q1, q10 and 997 more - dead-letter-exchange", "- dead letters of q0, q1, q10 and 997 more no longer reach dead",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			var out strings.Builder
			Text{Out: &out}.Plan(diff(t, c.old, c.updated))
			for _, want := range c.want {
				if !strings.Contains(strings.Join(strings.Fields(out.String()), " "), want) || strings.Count(out.String(), "\n") > 40 {
					t.Fatalf("want at most 40 lines, with %q:\n%.4000s", want, &out)
				}
			}
		})
	}
}

func TestTextListsEveryDeletedQueue(t *testing.T) {
	var out strings.Builder
	Text{Out: &out}.Changes(diff(t, "queues:\n"+repeat(3*maxRoutine, "  qN: {}"), "vhost: /"))
	if listed := strings.Count(out.String(), "- queue q"); listed != 3*maxRoutine {
		t.Errorf("%d deletions are listed, want %d", listed, 3*maxRoutine)
	}
}

func TestSharedHazardIsSaidOnce(t *testing.T) {
	queues := func(settings string) string {
		return "queues:\n" + repeat(20, "  qN: {"+settings+", bindings: [{exchange: amq.direct, key: kN}]}")
	}
	var out strings.Builder
	Text{Out: &out}.Changes(diff(t, queues("type: classic"), queues("type: quorum")))
	for part, want := range map[string]int{"-/+ queue q": 20, "Each of the 20 queues": 1, "needs --migrate": 1, "406": 1} {
		if got := strings.Count(out.String(), part); got != want {
			t.Errorf("%q comes %d times, want %d:\n%s", part, got, want, &out)
		}
	}
}
