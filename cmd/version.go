package cmd

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/rmqtopo/rmqtopo/cmd/internal/output"
)

// version is what Go recorded at build time: a tag, or a pseudo-version that names the commit.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func newVersionCommand(s *streams) *cobra.Command {
	var format string
	command := &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  rmqtopo version",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			build := struct {
				FormatVersion int    `json:"format_version"`
				Version       string `json:"version"`
				Go            string `json:"go"`
				Platform      string `json:"platform"`
			}{output.FormatVersion, version(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			if format == formatJSON {
				return writeJSON(s.out, build)
			}
			fmt.Fprintln(s.out, "rmqtopo", build.Version, build.Go, build.Platform)
			return nil
		},
	}
	addOutputFlag(command, &format, formatText, formatJSON)
	return command
}
