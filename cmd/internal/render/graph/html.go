package graph

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"
)

//go:embed page/*.html page/*.css page/*.js page/dagre/dagre.min.js page/dagre/LICENSE
var page embed.FS

// HTML writes one page that holds its data, its styles and its scripts. Its content security
// policy lets only those run, and forbids every request.
func HTML(graphs ...*Graph) (string, error) {
	// Marshal escapes "<", so no name can end the element that holds the data.
	data, err := json.Marshal(graphs)
	read := func(names ...string) string {
		var text strings.Builder
		for _, name := range names {
			content, readErr := page.ReadFile("page/" + name)
			err = errors.Join(err, readErr)
			text.Write(content)
		}
		// A browser hashes the text with its line ends made plain.
		return strings.ReplaceAll(text.String(), "\r\n", "\n")
	}
	// The library's last lines point to files beside it, which the page does not have.
	library, _, _ := strings.Cut(read("dagre/dagre.min.js"), "/*! For license")
	script := "/* dagre and graphlib:\n\n" + read("dagre/LICENSE") + "*/\n" + library +
		read("dom.js", "reach.js", "fold.js", "layout.js", "draw.js", "viewport.js", "panel.js", "main.js")
	style := read("page.css")
	html := strings.NewReplacer(
		"{{data}}", string(data),
		"{{script}}", script, "{{script-hash}}", hash(script),
		"{{style}}", style, "{{style-hash}}", hash(style),
	).Replace(read("page.html"))
	return html, err
}

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}
