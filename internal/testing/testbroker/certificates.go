package testbroker

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"
)

type identity struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// writeCertificates makes a private CA and a server and a client signed by it,
// as NAME.pem and NAME.key.
func writeCertificates(folder string) error {
	ca, err := issue(folder, "ca", &x509.Certificate{IsCA: true, KeyUsage: x509.KeyUsageCertSign}, nil)
	if err != nil {
		return err
	}
	_, serverErr := issue(folder, "server", &x509.Certificate{
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}, ca)
	_, clientErr := issue(folder, "client", &x509.Certificate{
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, ca)
	return errors.Join(serverErr, clientErr)
}

// issue signs the template as issuer, or with its own key if issuer is nil.
func issue(folder, name string, template *x509.Certificate, issuer *identity) (*identity, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template.Subject = pkix.Name{CommonName: "rmqtopo test " + name}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(0, 1, 0)
	template.BasicConstraintsValid = true
	if issuer == nil {
		issuer = &identity{template, key}
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, issuer.certificate, &key.PublicKey, issuer.key)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	write := func(extension, kind string, content []byte) error {
		return os.WriteFile(filepath.Join(folder, name+extension), pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}), 0o600)
	}
	certificate, err := x509.ParseCertificate(signed)
	return &identity{certificate, key}, errors.Join(err, write(".pem", "CERTIFICATE", signed), write(".key", "PRIVATE KEY", private))
}
