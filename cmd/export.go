package cmd

import (
	"errors"
	"fmt"

	"github.com/rmqtopo/rmqtopo/cmd/internal/adopt"
	renderfindings "github.com/rmqtopo/rmqtopo/cmd/internal/render/findings"

	"github.com/spf13/cobra"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/topology"
)

func newExportCommand(s *streams) *cobra.Command {
	var input inputFlags
	var output string
	command := &cobra.Command{
		Use:   "export [PATH...]",
		Short: "Write a topology as RabbitMQ definitions JSON",
		Long: `Write definitions that the broker imports, or loads at boot. If the topology has users or links,
they hold password hashes and the credentials of URIs, and a note says so.
An import only adds: it skips a queue or an exchange that exists, even if it differs.`,
		Example: `  rmqtopo export > definitions.json
  rmqtopo export topology/ --rabbitmq 3.13 --var ENV=staging`,
		RunE: func(_ *cobra.Command, paths []string) error {
			loaded, err := input.loadAsked(s, paths)
			if err != nil {
				return err
			}
			definitions, err := loaded.Definitions()
			if problems, unreadable := errors.AsType[topology.Problems](err); unreadable {
				renderfindings.OfProblems(problems).Text(s.err, s.errPalette)
				return fmt.Errorf("the definitions need secrets that cannot be read: %s", display.Count(len(problems), "problem"))
			}
			if err != nil {
				return err
			}
			noticeSecrets(s, loaded)
			for _, vhost := range loaded.Resolve() {
				noticeImportObstacles(s, vhost)
			}
			_, err = s.out.Write(definitions)
			return err
		},
	}
	input.add(command)
	input.addWith(command, "a definitions export")
	addOutputFlag(command, &output, formatJSON)
	return command
}

// noticeSecrets says that the output is to be guarded. No other command writes a secret.
func noticeSecrets(s *streams, loaded *topology.Topology) {
	var hasHashes, hasCredentials bool
	var passwordless, anonymous []string
	for _, vhost := range loaded.Vhosts {
		read, _ := vhost.WithSecrets() // The definitions have been made from them.
		for _, user := range read.Users {
			switch {
			case user.External || user.Unasked:
				continue
			case user.Password.IsSet() || user.PasswordHash != nil:
				hasHashes = true
			default:
				passwordless = append(passwordless, user.Name)
			}
		}
		hasCredentials = hasCredentials || len(adopt.LinksWithCredentials(read)) > 0
		anonymous = append(anonymous, adopt.LinksWithoutCredentials(read)...)
	}
	if hasHashes {
		s.notice("the output holds password hashes: keep it secret")
	}
	if hasCredentials {
		s.notice("the output holds the credentials of URIs in clear: keep it secret")
	}
	if len(anonymous) > 0 {
		s.notice("importing the output takes away any credentials of " + display.Names(anonymous) + ", as the input gives none")
	}
	if len(passwordless) > 0 {
		s.notice("importing the output takes away any password of " + display.Objects(topology.KindUser, passwordless) + ", as the input gives none")
	}
}

func noticeImportObstacles(s *streams, vhost *topology.Resolved) {
	for _, alike := range group.By(vhost.Refusals(), func(r topology.Refusal) bool { return r.Uncertain }) {
		verb := "would"
		if alike[0].Uncertain {
			verb = "may"
		}
		s.notice(fmt.Sprintf("RabbitMQ %s %s refuse %s in vhost %s: see `rmqtopo validate`",
			vhost.Version, verb, display.Count(len(alike), "setting"), display.Name(vhost.Vhost.Name)))
	}
	var external []string
	for _, exchange := range vhost.Exchanges {
		if exchange.External {
			external = append(external, exchange.Name)
		}
	}
	for _, queue := range vhost.Queues {
		if queue.External {
			external = append(external, queue.Name)
		}
	}
	if len(external) > 0 {
		s.notice("external objects are left out, and must exist before a binding on them is imported: " + display.Names(external))
	}
}
