package cmd

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

// streams are a command's way in and out. Results go to out; progress and notices go to err.
type streams struct {
	in                                         io.Reader
	out                                        *resultWriter
	err                                        io.Writer
	inIsTerminal, outIsTerminal, errIsTerminal bool
	outPalette, errPalette                     display.Palette
}

// resultWriter remembers a failed write, so that a result cut short by a full disk fails the command.
type resultWriter struct {
	to  io.Writer
	err error
}

func (w *resultWriter) Write(data []byte) (int, error) {
	written, err := w.to.Write(data)
	w.err = cmp.Or(w.err, err)
	return written, err
}

func systemStreams() *streams {
	isTerminal := func(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }
	s := &streams{
		in: os.Stdin, out: &resultWriter{to: os.Stdout}, err: os.Stderr,
		inIsTerminal: isTerminal(os.Stdin), outIsTerminal: isTerminal(os.Stdout), errIsTerminal: isTerminal(os.Stderr),
	}
	colour := os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	s.outPalette.Colour, s.errPalette.Colour = colour && s.outIsTerminal, colour && s.errIsTerminal
	return s
}

// writeJSON writes a result, indented.
func writeJSON[T any](w io.Writer, result T) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}

// notice tells the user something that is not part of the result.
func (s *streams) notice(text string) {
	fmt.Fprintln(s.err, s.errPalette.Cyan("note:"), display.Text(text))
}

// confirm asks once, and fails unless the answer is yes. Callers skip it for --yes.
func (s *streams) confirm(ctx context.Context, question string) error {
	if !s.inIsTerminal {
		return errors.New("there is no terminal to ask on, so nothing was changed: pass --yes to go ahead")
	}
	fmt.Fprint(s.err, question, " Type yes to go ahead: ")
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(s.in).ReadString('\n') // the end of input is a no
		answers <- answer
	}()
	select {
	case answer := <-answers:
		if strings.EqualFold(strings.TrimSpace(answer), "yes") {
			return nil
		}
	case <-ctx.Done():
		fmt.Fprintln(s.err)
	}
	return errors.New("not confirmed, so nothing was changed")
}
