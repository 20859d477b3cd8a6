package cmd

import (
	"github.com/spf13/cobra"

	"github.com/rmqtopo/rmqtopo/cmd/internal/adopt"
)

func newRenderCommand(s *streams) *cobra.Command {
	var input inputFlags
	command := &cobra.Command{
		Use:   "render [PATH...]",
		Short: "Write the flat YAML that templates, variables and an environment give",
		Long: `Write the topology as one file with no templates, variables, defaults or environments, sorted by name.
It plans as the input does. It holds no password, hash or credentials of a URI.`,
		Example: `  rmqtopo render
  rmqtopo render topology/ --env prod --var SHIPPING_LIMIT=100`,
		RunE: func(_ *cobra.Command, paths []string) error {
			loaded, err := input.loadAsked(s, paths)
			if err != nil {
				return err
			}
			text, err := loaded.FlatYAML()
			if err != nil {
				return err
			}
			adopt.NoticeOmittedSecrets(loaded, s.notice)
			_, err = s.out.Write(text)
			return err
		},
	}
	input.add(command)
	input.addWith(command, "a definitions export")
	return command
}
