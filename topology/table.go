package topology

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Table is an AMQP table: arguments, headers or a policy's definition. A value is a
// string, bool, int64, float64, []any, Table or nil. The broker tells 1 from 1.0, so
// the JSON form does too.
type Table map[string]any

// Keys returns the names in order.
func (t Table) Keys() []string { return slices.Sorted(maps.Keys(t)) }

// Equal reports whether both tables have the same names, types and values. Nil equals empty.
func (t Table) Equal(other Table) bool { return maps.EqualFunc(t, other, EqualValues) }

// EqualValues compares two table values as the broker does: by type and value.
func EqualValues(a, b any) bool {
	switch a := a.(type) {
	case Table:
		b, ok := b.(Table)
		return ok && a.Equal(b)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, EqualValues)
	case string, bool, int64, float64, nil:
		return a == b
	}
	return reflect.DeepEqual(a, b)
}

// String gives compact JSON with sorted names, which is the same for equal tables.
func (t Table) String() string {
	if len(t) == 0 {
		return "{}"
	}
	return FormatValue(t)
}

// FormatValue gives a table value as compact JSON.
func FormatValue(value any) string {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(withExactFloats(value)); err != nil {
		return fmt.Sprint(value) // NaN, or a type that no table holds
	}
	return strings.TrimSuffix(text.String(), "\n")
}

// MarshalJSON writes a nil table as {} and a whole float as 1.0.
func (t Table) MarshalJSON() ([]byte, error) { return []byte(t.String()), nil }

func withExactFloats(value any) any {
	switch value := value.(type) {
	case Table:
		exact := make(map[string]any, len(value))
		for name, item := range value {
			exact[name] = withExactFloats(item)
		}
		return exact
	case []any:
		exact := make([]any, len(value))
		for i, item := range value {
			exact[i] = withExactFloats(item)
		}
		return exact
	case float64:
		return json.Number(formatFloat(value))
	}
	return value
}

// formatFloat always writes a fraction, as Erlang needs one to read a float.
func formatFloat(value float64) string {
	format := byte('f')
	if size := math.Abs(value); size >= 1e21 || size != 0 && size < 1e-6 {
		format = 'e'
	}
	text := strconv.FormatFloat(value, format, -1, 64)
	if strings.Contains(text, ".") {
		return text
	}
	if mantissa, exponent, found := strings.Cut(text, "e"); found {
		return mantissa + ".0e" + exponent
	}
	return text + ".0"
}

// UnmarshalJSON keeps integers exact and apart from floats. It reads null and [] as
// an empty table, since the broker writes one in those ways too.
func (t *Table) UnmarshalJSON(data []byte) error {
	if text := string(data); text == "{}" || text == "[]" || text == "null" {
		*t = nil
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var decoded map[string]any
	if err := decoder.Decode(&decoded); err != nil {
		return err
	}
	if _, err := withTypedNumbers(decoded); err != nil {
		return err
	}
	*t = decoded
	return nil
}

// withTypedNumbers converts decoded JSON to table values, in place.
func withTypedNumbers(value any) (typed any, err error) {
	switch value := value.(type) {
	case map[string]any:
		for name, item := range value {
			if value[name], err = withTypedNumbers(item); err != nil {
				return nil, err
			}
		}
		return Table(value), nil
	case []any:
		for i, item := range value {
			if value[i], err = withTypedNumbers(item); err != nil {
				return nil, err
			}
		}
	case json.Number:
		if whole, err := value.Int64(); err == nil {
			return whole, nil
		}
		return value.Float64()
	}
	return value, nil
}
