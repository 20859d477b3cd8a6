package released

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// userTables are the fields whose keys are the user's, and so no part of the format.
var userTables = []string{"arguments", "definition", "headers"}

// FieldsOfOutput returns a line for each field of a JSON document, such as "plan .changes[].name".
func FieldsOfOutput(t testing.TB, label string, document []byte) []string {
	t.Helper()
	if !json.Valid(document) {
		t.Fatalf("%s does not give JSON: %s", label, document)
	}
	return fieldsOfValue(label+" ", document)
}

func fieldsOfValue(path string, value json.RawMessage) (fields []string) {
	var items []json.RawMessage
	if err := json.Unmarshal(value, &items); err == nil {
		for _, item := range items {
			fields = append(fields, fieldsOfValue(path+"[]", item)...)
		}
		return fields
	}
	var members map[string]json.RawMessage
	if err := json.Unmarshal(value, &members); err != nil {
		return nil // a string, number or boolean
	}
	for name, member := range members {
		fields = append(fields, path+"."+name)
		if !slices.Contains(userTables, name) {
			fields = append(fields, fieldsOfValue(path+"."+name, member)...)
		}
	}
	return fields
}

// FieldsOfType is [FieldsOfOutput] for all that T can encode to, which no one run shows.
// T must not contain itself.
func FieldsOfType[T any](label string) []string {
	return fieldsOfType(label+" ", reflect.TypeFor[T]())
}

func fieldsOfType(path string, t reflect.Type) (fields []string) {
	switch {
	case t.Kind() == reflect.Pointer:
		return fieldsOfType(path, t.Elem())
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()):
		return nil // its Go fields say nothing of its JSON
	case t.Kind() == reflect.Slice:
		return fieldsOfType(path+"[]", t.Elem())
	case t.Kind() != reflect.Struct:
		return nil
	}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case name == "-":
		case name == "" && field.Anonymous:
			fields = append(fields, fieldsOfType(path, field.Type)...)
		case field.IsExported():
			inner := path + "." + cmp.Or(name, field.Name)
			fields = append(fields, inner)
			fields = append(fields, fieldsOfType(inner, field.Type)...)
		}
	}
	return fields
}
