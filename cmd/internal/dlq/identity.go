package dlq

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/broker/verbatim"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

// identity is the same for a message and its copy at the tail.
type identity [16]byte

func (id identity) String() string { return hex.EncodeToString(id[:]) }

// identityOf takes in all that a publisher tells its messages apart by.
func identityOf(m *mover.Message, h history) identity {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %d %q ", h.Origin, h.at.Unix(), []string{m.MessageId, m.CorrelationId, m.ReplyTo, m.Type, m.AppId, m.ContentType})
	headers := verbatim.ShownHeaders(m.Headers)
	for _, name := range slices.DeleteFunc(slices.Sorted(maps.Keys(headers)), mayDifferInACopy) {
		fmt.Fprintf(hash, "%q=%#v ", name, headers[name])
	}
	hash.Write(m.Content())
	return identity(hash.Sum(nil))
}

func mayDifferInACopy(header string) bool {
	return facts.IsDeathHeader(header) || facts.IsPublishStamp(header) || strings.HasPrefix(header, facts.OwnHeaderPrefix)
}

// previewed counts the messages of a dry run, so that the real run can keep to them.
type previewed map[identity]int32

// take uses one up, and reports whether there was one.
func (p previewed) take(id identity) bool {
	if p[id] == 0 {
		return false
	}
	p[id]--
	return true
}

// noteMissing is for a pass that has taken all that it could find.
func (p previewed) noteMissing(pass *pass) {
	var missing int64
	for _, count := range p {
		missing += int64(count)
	}
	if missing > 0 {
		pass.note(display.Count(missing, "message") + " of those shown could no longer be found")
	}
}
