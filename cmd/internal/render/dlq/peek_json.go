package dlq

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"github.com/rmqtopo/rmqtopo/cmd/internal/dlq"
)

// PeekJSON writes the result of a peek as one JSON object, each message as soon as it has been read.
type PeekJSON struct {
	Out     io.Writer
	started bool
}

// Message leaves a failure to write for Out to report, since a look must go on to its end.
func (p *PeekJSON) Message(m dlq.Message) {
	before := ",\n    "
	if !p.started {
		before = "{\n  \"messages\": [\n    "
	}
	p.started = true
	_, _ = io.WriteString(p.Out, before)
	_, _ = p.Out.Write(indented(m, "    "))
}

// Finish writes all else.
func (p *PeekJSON) Finish(r *dlq.PeekResult) error {
	if !p.started {
		_, err := fmt.Fprintf(p.Out, "%s\n", indented(r, ""))
		return err
	}
	// The outer field hides the messages, and is left out.
	rest := indented(struct {
		*dlq.PeekResult
		Messages []dlq.Message `json:"messages,omitempty"`
	}{PeekResult: r}, "")
	_, err := fmt.Fprintf(p.Out, "\n  ],%s\n", bytes.TrimPrefix(rest, []byte("{")))
	return err
}

func indented[T any](value T, prefix string) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(prefix, "  ")
	_ = encoder.Encode(value) // Every value of an archive is one that JSON holds.
	return bytes.TrimSpace(text.Bytes())
}
