package spool

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestBodiesBeyondTheBudgetWaitInANamelessFile(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	bodies := []string{"1234", "too large", "", "56", "7"}
	deliveries := make(chan amqp.Delivery, len(bodies))
	for _, body := range bodies {
		deliveries <- amqp.Delivery{Body: []byte(body)}
	}
	close(deliveries)
	spool := New(deliveries, len(bodies), 6)
	defer spool.Close()

	var got, stored []string
	for delivery := range spool.Deliveries {
		if delivery.Stored == nil {
			got = append(got, string(delivery.Body))
			continue
		}
		body, err := delivery.Stored.Load()
		if err != nil || delivery.Body != nil {
			t.Fatalf("%v, with %q in memory", err, delivery.Body)
		}
		got, stored = append(got, string(body)), append(stored, string(body))
	}
	if !slices.Equal(got, bodies) || !slices.Equal(stored, []string{"too large", "7"}) {
		t.Errorf("got %q, of which %q were stored", got, stored)
	}
	if files, _ := os.ReadDir(folder); len(files) > 0 && runtime.GOOS != "windows" {
		t.Errorf("%s would outlast a crash", files[0].Name())
	}
}

func TestBodyThatCannotBeStoredIsKept(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	deliveries := make(chan amqp.Delivery, 1)
	deliveries <- amqp.Delivery{Body: []byte("too large")}
	close(deliveries)
	spool := New(deliveries, 1, 0)
	defer spool.Close()
	if got := <-spool.Deliveries; string(got.Body) != "too large" {
		t.Errorf("got %+v", got)
	}
}
