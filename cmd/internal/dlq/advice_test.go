package dlq

import (
	"strings"
	"testing"
)

func TestAdviceCanBePasted(t *testing.T) {
	advice := obstacle{causeMayDiscard, queueTarget("a$b;c")}.advice()
	if want := "--allow-data-loss 'a$b;c'"; !strings.HasSuffix(advice, want) {
		t.Errorf("got %q, want it to end in %q", advice, want)
	}
}
