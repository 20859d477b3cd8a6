package cmd

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"os"
	"regexp"

	"github.com/rmqtopo/rmqtopo/cmd/internal/gate"
	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/topology"
)

// loadBesideBroker reads the files, and starts to lint them, while the broker makes its lists.
// Those take longer than all else in a plan. Faults in the files are reported before any in the broker's settings.
func (f *planFlags) loadBesideBroker(ctx context.Context, s *streams, paths []string) (*topology.Topology, *broker.Reader, error) {
	delayFirstCollection()
	reader, settingsErr := broker.NewReader(f.broker.config())
	if settingsErr == nil {
		if vhost := f.input.likelyVhost(paths); vhost != "" {
			reader.ReadAhead(ctx, vhost)
		}
	}
	desired, err := f.input.loadAsked(s, paths)
	if err := cmp.Or(err, settingsErr); err != nil {
		return nil, nil, err
	}
	if !f.skipLint {
		f.forecast = gate.StartForecast(desired, func() topology.Version {
			overview, _ := reader.Overview(ctx) // The plan reports a failure.
			return cmp.Or(overview, &broker.Overview{}).Version
		})
	}
	return desired, reader, nil
}

// vhostEntry finds a document's vhost, with any lines that are indented under it.
var vhostEntry = regexp.MustCompile(`(?m)^vhost:.*\n(?: .*\n)*`)

// likelyVhost is the one that --vhost picks, or that the head of the first file names, or "".
// A wrong guess costs only the requests.
func (in *inputFlags) likelyVhost(paths []string) string {
	if in.vhost != "" {
		return in.vhost
	}
	path := defaultFile
	if len(paths) > 0 {
		path = paths[0]
	}
	entry := vhostEntry.Find(headOf(path))
	options, err := in.options(nil)
	if entry == nil || err != nil {
		return ""
	}
	// An environment may set a variable in the name, and only the whole input shows that.
	if cmp.Or(in.environment, os.Getenv(environmentVariable)) != "" && bytes.Contains(entry, []byte("${")) {
		return ""
	}
	options.Environment = ""
	named, err := topology.Parse(path, entry, options)
	if err != nil || len(named.Vhosts) == 0 {
		return ""
	}
	return named.Vhosts[0].Name
}

// headOf is empty for all but a plain file, as a pipe can be read only once.
func headOf(path string) []byte {
	const headBytes = 8 << 10
	if info, err := os.Stat(path); err != nil || path == "-" || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, headBytes))
	return head
}
