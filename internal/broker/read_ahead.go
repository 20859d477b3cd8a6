package broker

import (
	"context"
	"reflect"
	"slices"
	"sync"
)

// readAhead is a reading of a vhost that began before anyone asked for it.
type readAhead struct {
	vhost string
	lists func() (*lists, error)
}

// ReadAhead starts the requests of [Reader.ReadVhost]. The next reading of that vhost takes their
// replies, and later ones ask again. It is for a plan, and never for what is done under a lock.
func (r *Reader) ReadAhead(ctx context.Context, vhost string) {
	read := sync.OnceValues(func() (*lists, error) { return r.readLists(ctx, vhost, routingListings()) })
	r.ahead.Store(&readAhead{vhost, read})
	go func() { _, _ = read() }() // Whoever takes the replies gets the error.
}

// takeOrReadLists takes the replies that were read ahead, if they answer the same question.
func (r *Reader) takeOrReadLists(ctx context.Context, vhost string, listings []Listing) (*lists, error) {
	ahead := r.ahead.Load()
	if ahead == nil || ahead.vhost != vhost || !slices.EqualFunc(listings, routingListings(), isSameListing) {
		return r.readLists(ctx, vhost, listings)
	}
	taken := r.ahead.CompareAndSwap(ahead, nil)
	if !taken {
		return r.readLists(ctx, vhost, listings)
	}
	return ahead.lists()
}

func isSameListing(a, b Listing) bool {
	return reflect.ValueOf(a).Pointer() == reflect.ValueOf(b).Pointer()
}

type readerKey struct{}

// WithReader lends a reader to [ReaderFor]. It lets a command share one with package apply, whose API takes only settings.
func WithReader(ctx context.Context, r *Reader) context.Context {
	return context.WithValue(ctx, readerKey{}, r)
}

// ReaderFor returns the reader that was lent to ctx, or else a new one.
func ReaderFor(ctx context.Context, config Config) (*Reader, error) {
	if lent, found := ctx.Value(readerKey{}).(*Reader); found {
		return lent, nil
	}
	return NewReader(config)
}
