package setting

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
	"github.com/rmqtopo/rmqtopo/internal/text/units"
)

// A Check says what the broker wants if it refuses a value of an AMQP table, and otherwise returns "".
type Check func(value any) (wanted, fix string)

func integerIn(lowest, highest int64) Check {
	return func(value any) (wanted, fix string) {
		number, isInteger := value.(int64)
		switch {
		case !isInteger:
			return "a whole number", IntegerFix(value)
		case number < lowest:
			return fmt.Sprintf("at least %d", lowest), "raise it, or leave the setting out"
		case number > highest:
			return fmt.Sprintf("at most %d", highest), "lower it, or leave the setting out"
		}
		return "", ""
	}
}

// IntegerFix says how to write a value that was meant as a whole number.
func IntegerFix(value any) string {
	if text, isText := value.(string); isText {
		if _, err := units.ParseInteger(text); err == nil {
			return "remove the quotes"
		}
		if millis, err := units.ParseDuration(text); err == nil {
			return fmt.Sprintf("the broker's own keys take no units: write %d", millis)
		}
		if bytes, err := units.ParseSize(text); err == nil {
			return fmt.Sprintf("the broker's own keys take no units: write %d", bytes)
		}
	}
	return "write plain digits"
}

// OneOf accepts only those texts.
func OneOf(choices ...string) Check {
	return func(value any) (wanted, fix string) {
		if text, _ := value.(string); !slices.Contains(choices, text) {
			return "one of " + strings.Join(choices, ", "), suggest.OrList(text, choices)
		}
		return "", ""
	}
}

// IsText accepts any text.
func IsText(value any) (wanted, fix string) {
	if _, ok := value.(string); !ok {
		return "text", "put it in quotes"
	}
	return "", ""
}

func isBoolean(value any) (wanted, fix string) {
	if _, ok := value.(bool); !ok {
		return "true or false", "write true or false, without quotes"
	}
	return "", ""
}

func isNumber(value any) (wanted, fix string) {
	switch value.(type) {
	case int64, float64:
		return "", ""
	}
	return "a number", IntegerFix(value)
}

func isNumberFromZero(value any) (wanted, fix string) {
	if fraction, isFraction := value.(float64); isFraction {
		return notNegative(int64(math.Floor(fraction)))
	}
	return notNegative(value)
}

// MirrorParameters checks ha-params beside that ha-mode. It is nil for a mode that takes none.
func MirrorParameters(mode any) Check {
	switch mode {
	case "exactly":
		return positive
	case "nodes":
		return isNodeList
	}
	return nil
}

func isNodeList(value any) (wanted, fix string) {
	nodes, _ := value.([]any)
	isNoName := func(node any) bool {
		_, isText := node.(string)
		return !isText
	}
	if len(nodes) == 0 || slices.ContainsFunc(nodes, isNoName) {
		return "a list of node names", "write it as in [rabbit@one, rabbit@two]"
	}
	return "", ""
}

func isMaxAge(value any) (wanted, fix string) {
	text, _ := value.(string)
	if _, ok := units.ParseMaxAge(text); !ok {
		return "a positive number and one of Y, M, D, h, m, s", "write it as in 7D or 12h; letter case matters"
	}
	return "", ""
}
