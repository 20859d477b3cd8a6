package units

import "testing"

func TestParse(t *testing.T) {
	const refused = -999
	for _, c := range []struct {
		parse func(string) (int64, error)
		cases map[string]int64
	}{
		{ParseDuration, map[string]int64{
			"500ms": 500, "60s": 60_000, "1h30m": 5_400_000, "1h 30m": 5_400_000, "7d": 604_800_000, "7D": 604_800_000, "250": 250, "1.5s": 1500, "0": 0, "5 s": 5000,
			"": refused, "5M": refused, "30m1h": refused, "1h30": refused, "0.5ms": refused, "010": refused, "1e3": refused, "1,000": refused,
			"-5s": refused, "s": refused, "9999999999999999d": refused,
		}},
		{ParseSize, map[string]int64{
			"10MB": 10_000_000, "1GiB": 1 << 30, "1.5 kib": 1536, "1_000": 1000, "7B": 7,
			"10M": refused, "0.5B": refused, "1_0": refused, "99999999999999999999": refused,
		}},
	} {
		for text, want := range c.cases {
			if got, err := c.parse(text); (err != nil) != (want == refused) || err == nil && got != want {
				t.Errorf("%q gives %d, %v; want %d", text, got, err, want)
			}
		}
	}
}

func TestFormat(t *testing.T) {
	for got, want := range map[string]string{
		FormatDuration(0): "0s", FormatDuration(5_400_001): "1h30m1ms", FormatSize(1 << 30): "1GiB", FormatSize(1e7): "10MB", FormatSize(1500): "1500",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func fuzzRoundTrip(f *testing.F, parse func(string) (int64, error), format func(int64) string, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if number, err := parse(text); err == nil {
			if again, err := parse(format(number)); err != nil || again != number {
				t.Errorf("%q is %d, written %q, which gives %d, %v", text, number, format(number), again, err)
			}
		}
	})
}

func FuzzDuration(f *testing.F) {
	fuzzRoundTrip(f, ParseDuration, FormatDuration, "1h30m", "1.5s", "-1_000")
}
func FuzzSize(f *testing.F) { fuzzRoundTrip(f, ParseSize, FormatSize, "10MB", "1.5 GiB", "65536") }
