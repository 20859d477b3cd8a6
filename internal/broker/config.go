// Package broker talks to RabbitMQ: the management API through a [Reader], which cannot
// write, or a [Writer], and AMQP through [Writer.DialAMQP]. No error holds a password or a token.
package broker

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/text/secretfile"
)

// What an empty [Config] means.
const (
	DefaultURL     = "http://localhost:15672"
	DefaultTimeout = time.Minute
	defaultAccount = "guest"
)

// Config says how to reach a broker. It does not consult the environment.
type Config struct {
	// URL is that of the management API, with any path prefix.
	URL string
	// AMQPURL is derived from URL when empty. Its path is ignored.
	AMQPURL string
	// Username and Password apply where URL has none.
	Username, Password string
	// PasswordFile holds the password, and overrides the other two places.
	PasswordFile string
	// CACert, ClientCert and ClientKey are PEM files, for both protocols.
	CACert, ClientCert, ClientKey string
	// Timeout bounds each request, and each attempt to connect.
	Timeout time.Duration
	// Token is an OAuth 2 token, which logs in on both protocols in place of a user and a password.
	// TokenFile holds one and overrides Token. It is read for each login, so it may be renewed meanwhile.
	Token, TokenFile string
}

// settings are a Config that has been checked, with its files read.
type settings struct {
	endpoint           *url.URL // without credentials
	amqp               *url.URL // nil if it is to be derived
	username, password string
	// token is nil for a login with a password.
	token   func() (string, error)
	tls     *tls.Config
	timeout time.Duration
}

func (c Config) resolve() (s settings, err error) {
	if c.Timeout < 0 {
		return s, errors.New("the timeout must be positive")
	}
	s.timeout = cmp.Or(c.Timeout, DefaultTimeout)
	if s.endpoint, err = parseURL("management", cmp.Or(c.URL, DefaultURL), "http", "https"); err != nil {
		return s, err
	}
	if c.AMQPURL != "" {
		if s.amqp, err = parseURL("AMQP", c.AMQPURL, "amqp", "amqps"); err != nil {
			return s, err
		}
	}
	if s.username, s.password, err = c.credentials(s.endpoint.User); err != nil {
		return s, err
	}
	if s.token, err = c.tokenSource(); err != nil {
		return s, err
	}
	// People paste the address from a browser or from a curl command.
	prefix := strings.TrimSuffix(strings.TrimRight(s.endpoint.Path, "/"), "/api")
	s.endpoint = &url.URL{Scheme: s.endpoint.Scheme, Host: s.endpoint.Host, Path: prefix}

	encrypted := s.endpoint.Scheme == "https" || s.amqp != nil && s.amqp.Scheme == "amqps"
	if !encrypted && c.CACert+c.ClientCert+c.ClientKey != "" {
		return s, errors.New("certificates were given, but neither URL uses TLS: write https:// or amqps://")
	}
	s.tls, err = c.loadTLS()
	return s, err
}

// parseURL never quotes the text: when it is malformed, any part may be the password.
func parseURL(name, text string, schemes ...string) (*url.URL, error) {
	parsed, err := url.Parse(strings.TrimSpace(text))
	switch {
	case err != nil, strings.Contains(parsed.Path+parsed.RawQuery+parsed.Fragment, "@"):
		return nil, fmt.Errorf("the %s URL is malformed: write %s://USER:PASSWORD@HOST:PORT, and percent-encode any / ? # %% or space in the password", name, schemes[0])
	case !slices.Contains(schemes, parsed.Scheme):
		return nil, fmt.Errorf("the %s URL must start with %s://", name, strings.Join(schemes, ":// or "))
	case parsed.Hostname() == "":
		return nil, fmt.Errorf("the %s URL has no host", name)
	}
	return parsed, nil
}

func (c Config) credentials(inURL *url.Userinfo) (username, password string, err error) {
	username = cmp.Or(inURL.Username(), c.Username, defaultAccount)
	password, _ = inURL.Password()
	password = cmp.Or(password, c.Password)
	if c.PasswordFile != "" {
		if password, err = secretfile.Read(c.PasswordFile); err != nil {
			return "", "", fmt.Errorf("reading the password file: %w", err)
		}
	}
	if password == "" && username == defaultAccount {
		password = defaultAccount
	}
	return username, password, nil
}

func (c Config) loadTLS() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.CACert != "" {
		authorities, err := os.ReadFile(c.CACert)
		if err != nil {
			return nil, fmt.Errorf("reading the CA certificate: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("%s holds no PEM certificate", c.CACert)
		}
	}
	if c.ClientCert == "" {
		if c.ClientKey != "" {
			return nil, errors.New("a client key needs its certificate: add --client-cert")
		}
		return config, nil
	}
	pair, err := tls.LoadX509KeyPair(c.ClientCert, cmp.Or(c.ClientKey, c.ClientCert))
	if err != nil {
		return nil, fmt.Errorf("loading the client certificate and its key: %w", err)
	}
	config.Certificates = []tls.Certificate{pair}
	return config, nil
}
