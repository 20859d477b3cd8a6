package adopt

import (
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/facts/uri"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// leavePassingShovels leaves out those that move some messages once, and then delete themselves.
func leavePassingShovels(vhost *topology.Vhost, notice func(string)) {
	vhost.Shovels = slices.DeleteFunc(slices.Clone(vhost.Shovels), func(shovel *topology.Shovel) bool {
		passes := !shovel.Unasked && !shovel.External && link.OfShovel(vhost.Name, shovel).DeletesItself()
		if passes {
			notice(display.Object(topology.KindShovel, shovel.Name) + " is left out, as it deletes itself")
		}
		return passes
	})
}

// LinksWithCredentials names the managed shovels and upstreams that have any in a URI that has been read.
func LinksWithCredentials(vhost *topology.Vhost) []string {
	return linksWithURI(vhost, uri.HasCredentials)
}

// LinksWithoutCredentials names those that have a URI with none.
func LinksWithoutCredentials(vhost *topology.Vhost) []string {
	return linksWithURI(vhost, func(text string) bool { return !uri.HasCredentials(text) })
}

func linksWithURI(vhost *topology.Vhost, test func(text string) bool) (names []string) {
	hasAny := func(location topology.Location) bool {
		return slices.ContainsFunc(strings.Fields(location.URI.Text), test)
	}
	for _, shovel := range vhost.Shovels {
		if !shovel.Unasked && !shovel.External && (hasAny(shovel.From.Location) || hasAny(shovel.To.Location)) {
			names = append(names, shovel.Name)
		}
	}
	for _, upstream := range vhost.Upstreams {
		if !upstream.Unasked && !upstream.External && hasAny(upstream.Location) {
			names = append(names, upstream.Name)
		}
	}
	return names
}

// NoticeOmittedSecrets says which secrets a topology has that its YAML does not.
func NoticeOmittedSecrets(adopted *topology.Topology, notice func(string)) {
	var links []string
	hasPasswords := false
	for _, vhost := range adopted.Vhosts {
		links = append(links, LinksWithCredentials(vhost)...)
		hasPasswords = hasPasswords || slices.ContainsFunc(vhost.Users, func(u *topology.User) bool {
			return !u.Unasked && (u.PasswordHash != nil || u.Password.Text != "")
		})
	}
	if hasPasswords {
		notice("passwords are left out: each user keeps the one that it has, and password_env gives it one on another broker")
	}
	if len(links) > 0 {
		notice("the credentials of " + display.Names(links) + " are left out: each link keeps those that it has, and uri_env gives it some on another broker")
	}
}
