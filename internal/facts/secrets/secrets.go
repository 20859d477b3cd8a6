// Package secrets finds the secrets of a topology, to keep them out of text that comes from elsewhere.
package secrets

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts/uri"
	"github.com/rmqtopo/rmqtopo/topology"
)

// In lists the passwords and hashes that the vhosts hold.
func In(vhosts ...*topology.Vhost) (secrets []string) {
	for _, vhost := range vhosts {
		for _, user := range vhost.Users {
			secrets = append(secrets, user.Password.Text)
			if user.PasswordHash != nil {
				secrets = append(secrets, *user.PasswordHash)
			}
		}
		for _, shovel := range vhost.Shovels {
			secrets = slices.Concat(secrets, InLocation(shovel.From.Location), InLocation(shovel.To.Location))
		}
		for _, upstream := range vhost.Upstreams {
			secrets = append(secrets, InLocation(upstream.Location)...)
		}
	}
	return slices.DeleteFunc(secrets, func(secret string) bool { return secret == "" })
}

// InLocation lists the passwords in the URIs of a link's end.
func InLocation(location topology.Location) (passwords []string) {
	for text := range strings.FieldsSeq(location.URI.Text) {
		passwords = append(passwords, uri.Passwords(text)...)
	}
	return passwords
}

// Scrub puts the mask in the place of each secret.
func Scrub(text string, secrets []string, mask string) string {
	var pairs []string
	// The longest go first, as one may be part of another.
	for _, secret := range slices.SortedFunc(slices.Values(secrets), func(a, b string) int { return len(b) - len(a) }) {
		pairs = append(pairs, secret, mask)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// Mask stands for a secret in any output.
const Mask = "(secret)"

var credentials = regexp.MustCompile(`(amqps?://)\S*@`)

// ScrubReply masks those secrets, and the credentials of any URI, in something that the broker says.
func ScrubReply(text string, secrets []string) string {
	return credentials.ReplaceAllString(Scrub(text, secrets, Mask), "$1"+Mask+"@")
}
