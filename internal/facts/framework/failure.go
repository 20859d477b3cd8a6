package framework

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Failure is what a framework has recorded on a message. What it has not is zero.
type Failure struct {
	Convention *Convention
	// Skipped means that no consumer wanted the message, and nothing was thrown.
	Skipped bool
	Queue   string
	// HasRoute says that Exchange and Key are known, since either may be "".
	HasRoute                     bool
	Exchange, Key                string
	ExceptionType, ExceptionText string
	Time                         time.Time
}

// Read takes a function that gives a header as text. The result is nil if no framework has marked the message.
func Read(header func(name string) (text string, found bool)) *Failure {
	has := func(name string) bool { _, found := header(name); return found }
	text := func(name string) string {
		if name == "" {
			return ""
		}
		value, _ := header(name)
		return value
	}
	i := slices.IndexFunc(Conventions, func(c Convention) bool { return slices.ContainsFunc(c.Marks, has) })
	if i < 0 {
		return nil
	}
	c := &Conventions[i]
	if text(c.Outcome) != c.Failed {
		return &Failure{Convention: c, Skipped: true} // Its other headers are those of an earlier failure.
	}
	f := &Failure{
		Convention: c, Queue: text(c.Queue), HasRoute: c.Key != "" && has(c.Key), Exchange: text(c.Exchange), Key: text(c.Key),
		ExceptionType: cmp.Or(text(c.ExceptionType), rootCause(text(c.StackTrace))), ExceptionText: text(c.ExceptionText),
	}
	if address, err := url.Parse(f.Queue); c.QueueIsAddress && err == nil {
		// The path has the vhost first, unless that is "/". A short address has only the name.
		f.Queue = cmp.Or(address.Opaque, address.Path[strings.LastIndex(address.Path, "/")+1:])
	}
	if written := text(c.Time); written != "" {
		f.Time, _ = time.Parse(c.TimeLayout, colonBeforeFraction.ReplaceAllString(written, "$1.$2"))
	}
	return f
}

var (
	// colonBeforeFraction is how NServiceBus writes seconds, which package time cannot read.
	colonBeforeFraction = regexp.MustCompile(`(\d\d:\d\d:\d\d):(\d+)`)
	javaException       = regexp.MustCompile(`^[\pL_$][\pL\d_$]*(?:\.[\pL_$][\pL\d_$]*)+`)
)

// rootCause is the innermost exception of a Java stack trace. The outermost is the listener's, which all failures share.
func rootCause(stackTrace string) string {
	const causedBy = "\nCaused by: "
	if i := strings.LastIndex(stackTrace, causedBy); i >= 0 {
		stackTrace = stackTrace[i+len(causedBy):]
	}
	return strings.Clone(javaException.FindString(stackTrace))
}
