package units

import (
	"math"
	"strconv"
	"strings"
)

// ParseMaxAge reads a stream's retention in the broker's own spelling, as in 7D, into seconds.
func ParseMaxAge(text string) (seconds int64, ok bool) {
	const day = 24 * 60 * 60
	digits := strings.TrimRight(text, "YMDhms")
	unit := map[string]int64{"s": 1, "m": 60, "h": 60 * 60, "D": day, "M": 30 * day, "Y": 365 * day}[text[len(digits):]]
	if unit == 0 || strings.Trim(digits, "0123456789") != "" {
		return 0, false
	}
	number, _ := strconv.ParseInt(digits, 10, 64) // too many digits give the largest
	return min(number, math.MaxInt64/unit) * unit, number > 0
}
