// Package units reads and writes the numbers, durations and sizes of a topology file.
package units

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

type unit struct {
	name string
	size int64
}

// Both lists are in the order of preference for writing.
var (
	durationUnits = []unit{{"d", 86_400_000}, {"h", 3_600_000}, {"m", 60_000}, {"s", 1000}, {"ms", 1}}
	sizeUnits     = []unit{
		{"TB", 1e12}, {"TiB", 1 << 40}, {"GB", 1e9}, {"GiB", 1 << 30},
		{"MB", 1e6}, {"MiB", 1 << 20}, {"KB", 1e3}, {"KiB", 1 << 10}, {"B", 1},
	}
)

var (
	integerForm = regexp.MustCompile(`^[-+]?\d+(_\d{3})*$`)
	amountForm  = regexp.MustCompile(`^(\d{1,19}(?:\.\d{1,12})?) ?([A-Za-z]+) ?`)

	errNotInteger = errors.New("it is not a whole number")
	errTooLarge   = errors.New("it is too large")
)

// ParseInteger reads a decimal integer, which may have _ between its thousands.
func ParseInteger(text string) (int64, error) {
	if !integerForm.MatchString(text) {
		return 0, errNotInteger
	}
	if digits := strings.TrimLeft(text, "+-"); len(digits) > 1 && digits[0] == '0' {
		return 0, errors.New("a leading zero could mean octal or decimal")
	}
	number, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
	if err != nil {
		return 0, errTooLarge
	}
	return number, nil
}

// ParseDuration reads 500ms, 60s, 1h30m, 7d or a bare integer, as milliseconds.
func ParseDuration(text string) (int64, error) {
	if strings.Contains(strings.ReplaceAll(text, "MS", ""), "M") {
		return 0, errors.New("a capital M could mean minutes or months")
	}
	return parseAmounts(text, durationUnits, "milliseconds")
}

// ParseSize reads 10MB, 1GiB or a bare integer, as bytes.
func ParseSize(text string) (int64, error) { return parseAmounts(text, sizeUnits, "bytes") }

// parseAmounts adds up terms of a number and a unit, each of a smaller unit than the last.
func parseAmounts(text string, units []unit, smallest string) (int64, error) {
	// Nearly every value is one small whole number and a unit, which needs no exact fractions.
	name := strings.TrimLeft(text, "0123456789")
	if amount, err := strconv.ParseUint(text[:len(text)-len(name)], 10, 20); err == nil && sizeOf(name, units) != 0 {
		return int64(amount) * sizeOf(name, units), nil
	}
	if number, err := ParseInteger(text); !errors.Is(err, errNotInteger) {
		return number, err
	}
	total, previous := new(big.Rat), int64(0)
	for first := true; first || text != ""; first = false {
		term := amountForm.FindStringSubmatch(text)
		if term == nil {
			return 0, errors.New("it is not a whole number, nor a number with a unit")
		}
		size := sizeOf(term[2], units)
		if size == 0 {
			return 0, fmt.Errorf("%q is not a unit", term[2])
		}
		if !first && size >= previous {
			return 0, errors.New("its units are not in descending order")
		}
		amount, _ := new(big.Rat).SetString(term[1]) // amountForm admits only decimals
		total.Add(total, amount.Mul(amount, new(big.Rat).SetInt64(size)))
		text, previous = text[len(term[0]):], size
	}
	if !total.IsInt() {
		return 0, errors.New("it is not a whole number of " + smallest)
	}
	if !total.Num().IsInt64() {
		return 0, errTooLarge
	}
	return total.Num().Int64(), nil
}

func sizeOf(name string, units []unit) int64 {
	for _, u := range units {
		if strings.EqualFold(u.name, name) {
			return u.size
		}
	}
	return 0
}

// FormatDuration writes milliseconds exactly, as in 1h30m, in a form that ParseDuration reads.
func FormatDuration(millis int64) string {
	switch {
	case millis < 0:
		return strconv.FormatInt(millis, 10)
	case millis == 0:
		return "0s"
	}
	var text strings.Builder
	for _, u := range durationUnits {
		if millis >= u.size {
			text.WriteString(strconv.FormatInt(millis/u.size, 10) + u.name)
			millis %= u.size
		}
	}
	return text.String()
}

// FormatSize writes bytes exactly, in the largest unit that divides them.
func FormatSize(bytes int64) string {
	best := unit{"", 1}
	for _, u := range sizeUnits {
		if bytes > 0 && bytes%u.size == 0 && u.size > best.size {
			best = u
		}
	}
	return strconv.FormatInt(bytes/best.size, 10) + best.name
}
