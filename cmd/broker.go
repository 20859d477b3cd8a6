package cmd

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/rmqtopo/rmqtopo/internal/broker"
)

// brokerFlags are the flags of every command that talks to a broker.
type brokerFlags struct{ given broker.Config }

// add leaves the environment out of the defaults, because help would print them.
func (b *brokerFlags) add(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&b.given.URL, "url", "", "`URL` of the management API, with any path prefix (or $RMQTOPO_URL; default "+broker.DefaultURL+")")
	flags.StringVar(&b.given.AMQPURL, "amqp-url", "", "`URL` for AMQP (or $RMQTOPO_AMQP_URL; default: the same host and credentials)")
	flags.StringVar(&b.given.PasswordFile, "password-file", "", "read the password from this `file`, not from the URL or $RMQTOPO_PASSWORD")
	flags.StringVar(&b.given.TokenFile, "token-file", "", "log in with the OAuth 2 token in this `file` (or $RMQTOPO_TOKEN)")
	flags.StringVar(&b.given.CACert, "ca-cert", "", "trust the certificate authorities in this PEM `file` (or $RMQTOPO_CA_CERT)")
	flags.StringVar(&b.given.ClientCert, "client-cert", "", "present the certificate in this PEM `file` (or $RMQTOPO_CLIENT_CERT)")
	flags.StringVar(&b.given.ClientKey, "client-key", "", "PEM `file` with that certificate's key (or $RMQTOPO_CLIENT_KEY)")
	flags.DurationVar(&b.given.Timeout, "timeout", broker.DefaultTimeout, "time limit for each request to the broker")
}

func (b *brokerFlags) config() broker.Config {
	config := b.given
	config.URL = cmp.Or(config.URL, os.Getenv("RMQTOPO_URL"))
	config.AMQPURL = cmp.Or(config.AMQPURL, os.Getenv("RMQTOPO_AMQP_URL"))
	config.Username, config.Password = os.Getenv("RMQTOPO_USERNAME"), os.Getenv("RMQTOPO_PASSWORD")
	if config.PasswordFile == "" {
		config.Token = os.Getenv("RMQTOPO_TOKEN")
	}
	config.CACert = cmp.Or(config.CACert, os.Getenv("RMQTOPO_CA_CERT"))
	config.ClientCert = cmp.Or(config.ClientCert, os.Getenv("RMQTOPO_CLIENT_CERT"))
	config.ClientKey = cmp.Or(config.ClientKey, os.Getenv("RMQTOPO_CLIENT_KEY"))
	return config
}
