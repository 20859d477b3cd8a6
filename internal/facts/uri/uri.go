// Package uri reads the URIs of shovels and upstreams, and takes their credentials out.
package uri

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Address is where a URI leads.
type Address struct {
	// Host is empty for a connection inside the broker. Port is empty for the standard one.
	Host, Port string
	// Vhost is empty if the URI names none.
	Vhost string
	// User is empty if the URI names none. It is half of the credentials, and is never shown.
	User string
}

// ErrMalformed quotes nothing, since any part of a malformed URI may be its password.
var ErrMalformed = errors.New("it must have the form amqp://USER:PASSWORD@HOST:PORT/VHOST, with any / ? # % or space in those parts percent-encoded")

// Parse reads one URI.
func Parse(text string) (Address, error) {
	parsed, err := url.Parse(withoutKeyPassword(text))
	if err != nil || !strings.HasPrefix(text, "amqp://") && !strings.HasPrefix(text, "amqps://") {
		return Address{}, ErrMalformed
	}
	path := strings.TrimPrefix(parsed.EscapedPath(), "/")
	if strings.Contains(path, "/") || strings.Contains(path+parsed.RawQuery+parsed.Fragment, "@") {
		return Address{}, ErrMalformed
	}
	address := Address{Host: parsed.Hostname(), Port: parsed.Port(), Vhost: strings.TrimPrefix(parsed.Path, "/"), User: parsed.User.Username()}
	if vhost, overAMQP10 := strings.CutPrefix(parsed.Query().Get("hostname"), "vhost:"); overAMQP10 {
		address.Vhost = vhost
	}
	return address, nil
}

// IsLoopback reports whether the host is the machine of the node that makes the connection.
func (a Address) IsLoopback() bool { return a.Host == "localhost" || net.ParseIP(a.Host).IsLoopback() }

// HasStandardPort reports whether the port is that of AMQP, with or without TLS.
func (a Address) HasStandardPort() bool { return slices.Contains([]string{"", "5672", "5671"}, a.Port) }

const directPrefix = "amqp://"

// Direct is the URI of a vhost from inside the broker, which takes no credentials.
func Direct(vhost string) string {
	return directPrefix + "/" + strings.ReplaceAll(url.QueryEscape(vhost), "+", "%20")
}

// DirectVhost returns the vhost of a URI that says no more than [Direct] does.
func DirectVhost(text, defaultVhost string) (vhost string, isDirect bool) {
	address, err := Parse(text)
	hasOnlyPath := strings.HasPrefix(text, directPrefix+"/") && address.Vhost != "" && !strings.Contains(text, "?")
	return cmp.Or(address.Vhost, defaultVhost), err == nil && (text == directPrefix || hasOnlyPath)
}

// keyPassword is the parameter that unlocks the private key of a TLS client, or any other that looks secret.
var keyPassword = regexp.MustCompile(`(?i)([?&])\w*(?:password|secret|token)\w*=([^&]*)`)

var emptyParameters = regexp.MustCompile(`([?&])&+`)

func withoutKeyPassword(text string) string {
	if !keyPassword.MatchString(text) {
		return text
	}
	return strings.TrimRight(emptyParameters.ReplaceAllString(keyPassword.ReplaceAllString(text, "$1"), "$1"), "?&")
}

// split takes all that precedes the last @ for credentials, so that it is safe on a malformed URI.
func split(text string) (scheme, credentials, rest string) {
	rest = withoutKeyPassword(text)
	for _, known := range []string{"amqp://", "amqps://"} {
		if strings.HasPrefix(rest, known) {
			scheme, rest = known, rest[len(known):]
		}
	}
	if at := strings.LastIndexByte(rest, '@'); at >= 0 {
		return scheme, rest[:at], rest[at+1:]
	}
	return scheme, "", rest
}

// WithoutCredentials removes the user and every password.
func WithoutCredentials(text string) string {
	scheme, _, rest := split(text)
	return scheme + rest
}

// Place is the URI without its credentials and without the options that do not say where it leads.
func Place(text string) string {
	place, options, _ := strings.Cut(WithoutCredentials(text), "?")
	for option := range strings.SplitSeq(options, "&") {
		if strings.HasPrefix(option, "hostname=") {
			return place + "?" + option
		}
	}
	return place
}

// WithCredentialsOf gives a URI that has none those of another.
func WithCredentialsOf(other, text string) string {
	scheme, _, rest := split(text)
	if _, credentials, _ := split(other); credentials != "" {
		scheme += credentials + "@"
	}
	for _, option := range keyPassword.FindAllString(other, -1) {
		separator := "?"
		if strings.Contains(rest, "?") {
			separator = "&"
		}
		rest += separator + option[1:]
	}
	return scheme + rest
}

// HasCredentials reports whether the URI has a user or a password.
func HasCredentials(text string) bool { return WithoutCredentials(text) != text }

// Masked puts the mask in the place of any credentials.
func Masked(text, mask string) string {
	if !HasCredentials(text) {
		return text
	}
	scheme, _, rest := split(text)
	return scheme + mask + "@" + rest
}

// Passwords returns each password in the URI, as it is written and as it is meant.
func Passwords(text string) (passwords []string) {
	_, credentials, _ := split(text)
	_, password, _ := strings.Cut(credentials, ":")
	passwords = append(passwords, password)
	for _, match := range keyPassword.FindAllStringSubmatch(text, -1) {
		passwords = append(passwords, match[2])
	}
	for _, written := range passwords {
		meant, _ := url.PathUnescape(written)
		passwords = append(passwords, meant)
	}
	return slices.DeleteFunc(passwords, func(password string) bool { return password == "" })
}
