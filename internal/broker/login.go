package broker

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/text/secretfile"
)

// tokenSource is nil unless a token is given.
func (c Config) tokenSource() (func() (string, error), error) {
	switch {
	case c.Token == "" && c.TokenFile == "":
		return nil, nil
	case c.PasswordFile != "":
		return nil, errors.New("give a token or a password file, not both")
	}
	_, err := c.readToken()
	return c.readToken, err
}

func (c Config) readToken() (token string, err error) {
	token = c.Token
	if c.TokenFile != "" {
		if token, err = secretfile.Read(c.TokenFile); err != nil {
			return "", fmt.Errorf("reading the token file: %w", err)
		}
	}
	// People copy it from a header.
	token = strings.TrimPrefix(strings.TrimSpace(token), "Bearer ")
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' }) {
		return "", errors.New("the token must be one word: give the access_token alone, not the whole reply of the identity provider")
	}
	return token, nil
}

// UsesToken reports whether the account is that of an OAuth 2 token, and so not one of the broker's own users.
func (r *Reader) UsesToken() bool { return r.client.token != nil }

// Username is the account in use. That of a token is known once the broker has been asked for its tags.
func (r *Reader) Username() string { return r.client.account() }

// AMQPUsername is the account that AMQP logs in with.
func (w *Writer) AMQPUsername() string { return w.client.amqpAccount() }

func (c *client) account() string {
	if c.token == nil {
		return c.username
	}
	if name := c.tokenUser.Load(); name != nil {
		return *name
	}
	return "(that of the token)"
}

// amqpUsesToken is false where the AMQP URL has a password of its own.
func (c *client) amqpUsesToken() bool {
	_, hasPassword := c.amqpUser().Password()
	return c.token != nil && !hasPassword
}

// amqpUser may be nil.
func (c *client) amqpUser() *url.Userinfo {
	if c.amqp == nil {
		return nil
	}
	return c.amqp.User
}

func (c *client) amqpAccount() string {
	if c.amqpUsesToken() || c.amqpUser() == nil {
		return c.account()
	}
	return c.amqpUser().Username()
}

// amqpLogin sends a token as the password. The broker then ignores the name.
func (c *client) amqpLogin() (login amqp.PlainAuth, err error) {
	login = amqp.PlainAuth{Username: c.amqpAccount(), Password: c.password}
	if password, given := c.amqpUser().Password(); given {
		login.Password = password
	} else if c.token != nil {
		login.Password, err = c.token()
	}
	return login, err
}

// authorize replaces the password that rabbit-hole has put in the request, if there is a token.
func (c *client) authorize(out *http.Request) error {
	if c.token == nil {
		return nil
	}
	token, err := c.token()
	out.Header.Set("Authorization", "Bearer "+token)
	return err
}

const tokenAdvice = "check that the token has not expired, and is signed and addressed for this broker"
