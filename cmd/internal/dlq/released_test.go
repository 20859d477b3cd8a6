package dlq

import (
	"slices"
	"testing"

	"github.com/rmqtopo/rmqtopo/internal/testing/released"
)

// The types have the fields that are left out of most output.
func TestReleasedJSONOfTypes(t *testing.T) {
	released.ExpectKept(t, "testdata/released_json.txt", slices.Concat(
		released.FieldsOfType[Status]("dlq status"),
		released.FieldsOfType[PeekResult]("dlq peek"),
		released.FieldsOfType[ReplayResult]("dlq replay"),
	))
}
