// Package password reads and makes the hashes that the broker stores for its own users.
package password

import (
	"crypto/md5"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/base64"
	"hash"
)

// DefaultAlgorithm is the one that the broker assumes for a hash that comes without any.
const DefaultAlgorithm = "rabbit_password_hashing_sha256"

// SHA512 is the algorithm that the Kubernetes topology operator gives its users.
const SHA512 = "rabbit_password_hashing_sha512"

const saltBytes = 4

var algorithms = map[string]func() hash.Hash{
	DefaultAlgorithm:              sha256.New,
	SHA512:                        sha512.New,
	"rabbit_password_hashing_md5": md5.New,
}

// AlgorithmOf tells a hash's algorithm by its length, and is "" for text that is none of the broker's hashes.
func AlgorithmOf(stored string) string {
	decoded, err := base64.StdEncoding.DecodeString(stored)
	for name, algorithm := range algorithms {
		if err == nil && len(decoded) == saltBytes+algorithm().Size() {
			return name
		}
	}
	return ""
}

// IsKnown reports whether the broker has the algorithm without a plugin.
func IsKnown(algorithm string) bool { return algorithms[algorithm] != nil }

// Hash hashes a password with [DefaultAlgorithm] and a new salt.
func Hash(password string) string {
	salt := make([]byte, saltBytes)
	_, _ = rand.Read(salt) // It never fails.
	return salted(password, salt, DefaultAlgorithm)
}

// Matches reports whether the password logs in under the stored hash.
func Matches(password, stored, algorithm string) bool {
	if algorithm == "" || AlgorithmOf(stored) != algorithm {
		return false
	}
	decoded, _ := base64.StdEncoding.DecodeString(stored) // AlgorithmOf has decoded it once.
	return subtle.ConstantTimeCompare([]byte(salted(password, decoded[:saltBytes:saltBytes], algorithm)), []byte(stored)) == 1
}

func salted(password string, salt []byte, algorithm string) string {
	digest := algorithms[algorithm]()
	digest.Write(salt)
	digest.Write([]byte(password))
	return base64.StdEncoding.EncodeToString(digest.Sum(salt))
}
