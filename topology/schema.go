package topology

import _ "embed"

//go:embed rmqtopo.schema.json
var schema string

// Schema returns a JSON Schema of the YAML format, for editors.
func Schema() string { return schema }
