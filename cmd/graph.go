package cmd

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/rmqtopo/rmqtopo/cmd/internal/render/graph"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

const formatMermaid = "mermaid"

type graphOptions struct {
	input  inputFlags
	output string
	focus  []string
	depth  int
}

func newGraphCommand(s *streams) *cobra.Command {
	var o graphOptions
	command := &cobra.Command{
		Use:   "graph [PATH...]",
		Short: "Draw a topology as Mermaid, DOT or an HTML page",
		Long: `Draw publishers, exchanges and queues with their keys, TTLs, limits and lint findings.
The HTML page is one file that works offline, with pan, zoom, search and each object's
effective settings.`,
		Example: `  rmqtopo graph --output html > topology.html
  rmqtopo graph --focus orders.created
  rmqtopo graph definitions.json --vhost shop --output dot | dot -Tsvg > shop.svg`,
		RunE: func(_ *cobra.Command, paths []string) error { return o.run(s, paths) },
	}
	o.input.add(command)
	addOutputFlag(command, &o.output, formatMermaid, "dot", "html")
	command.Flags().StringArrayVar(&o.focus, "focus", nil, "draw only what is upstream and downstream of the exchange, queue or publisher of this `name` (repeatable)")
	command.Flags().IntVar(&o.depth, "depth", 0, "with --focus, go at most this many `edges` away (default: any number)")
	completeFlag(command, "focus", o.input.completeNames(topology.KindExchange, topology.KindQueue))
	return command
}

func (o *graphOptions) run(s *streams, paths []string) error {
	if o.depth < 0 {
		return errors.New("--depth cannot be negative")
	}
	if o.depth > 0 && len(o.focus) == 0 {
		return errors.New("--depth counts from an object: name one with --focus")
	}
	loaded, err := o.input.load(s, paths)
	if err != nil {
		return err
	}
	graphs := graph.New(loaded.Resolve(), func(vhost *topology.Resolved) []validate.Finding { return validate.Check(vhost, validate.Options{}) })
	if len(graphs) == 0 {
		s.notice("the input has no exchange, queue or publisher, so the picture is empty")
	}
	if len(o.focus) > 0 {
		if graphs, err = graph.Focus(graphs, o.focus, o.depth); err != nil {
			return fmt.Errorf("--focus: %w", err)
		}
	}
	return o.write(s, graphs)
}

func (o *graphOptions) write(s *streams, graphs []*graph.Graph) error {
	if o.output == formatMermaid {
		return writeMermaid(s, "use --focus and --depth, or --output html", graphs...)
	}
	var text string
	var err error
	if o.output == "dot" {
		text = graph.DOT(graphs...)
	} else if text, err = graph.HTML(graphs...); err != nil {
		return err
	}
	_, err = io.WriteString(s.out, text)
	return err
}

// writeMermaid gives the advice if the diagram is too large for Mermaid.
func writeMermaid(s *streams, advice string, graphs ...*graph.Graph) error {
	text, fits := graph.Mermaid(graphs...)
	if !fits {
		s.notice("by default Mermaid draws at most 500 edges and 50,000 characters, and this has more: " + advice)
	}
	_, err := io.WriteString(s.out, text)
	return err
}
