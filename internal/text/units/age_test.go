package units

import "testing"

func TestParseMaxAge(t *testing.T) {
	for text, want := range map[string]int64{
		"90s": 90, "2m": 120, "007D": 604_800, "1M": 2_592_000, "99999999999999999999s": 1<<63 - 1,
		"": 0, "D": 0, "0D": 0, "7d": 0, "7": 0, "+7D": 0, "1h30m": 0, "5ms": 0,
	} {
		if got, ok := ParseMaxAge(text); got != want || ok != (want > 0) {
			t.Errorf("%q: got %d and %t, want %d", text, got, ok, want)
		}
	}
}
