package cmd

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is what Go recorded at build time: a tag, or a pseudo-version that names the commit.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func newVersionCommand(s *streams) *cobra.Command {
	var output string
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
			}{1, version(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			if output == formatJSON {
				return writeJSON(s.out, build)
			}
			fmt.Fprintln(s.out, "rmqtopo", build.Version, build.Go, build.Platform)
			return nil
		},
	}
	addOutputFlag(command, &output, formatText, formatJSON)
	return command
}
