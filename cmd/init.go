package cmd

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/rmqtopo/rmqtopo/topology"
)

const schemaFile = "rmqtopo.schema.json"

//go:embed starter.yaml
var starterFile string

func newInitCommand(s *streams) *cobra.Command {
	return &cobra.Command{
		Use:   "init",
		Short: "Write a starter " + defaultFile + ", and its schema for editors",
		Long:  "Write " + defaultFile + " and " + schemaFile + " in this folder. Nothing is overwritten.",
		Example: `  rmqtopo init
  rmqtopo validate --strict && rmqtopo test`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if err := createFile(defaultFile, starterFile); errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%s already exists, so nothing was written", defaultFile)
			} else if err != nil {
				return err
			}
			fmt.Fprintln(s.out, "Wrote", defaultFile)
			if err := createFile(schemaFile, topology.Schema()); errors.Is(err, fs.ErrExist) {
				s.notice(fmt.Sprintf("%s already exists; refresh it with `rmqtopo schema > %[1]s`", schemaFile))
			} else if err != nil {
				return err
			} else {
				fmt.Fprintln(s.out, "Wrote", schemaFile)
			}
			fmt.Fprintln(s.out, "Next: rmqtopo validate, rmqtopo test, rmqtopo plan")
			return nil
		},
	}
}

func createFile(name, content string) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	return cmp.Or(err, file.Close())
}

func newSchemaCommand(s *streams) *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of the file format, for editors",
		Example: "  rmqtopo schema > " + schemaFile,
		Args:    cobra.NoArgs,
		Run:     func(*cobra.Command, []string) { fmt.Fprint(s.out, topology.Schema()) },
	}
}
