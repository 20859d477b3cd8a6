package graph

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

//go:embed page/*.html page/*.css page/*.js page/*/*.js page/*/LICENSE
var page embed.FS

var (
	libraries = map[string][]string{"dagre": {"dagre.min.js"}, "preact": {"preact.umd.js", "hooks.umd.js"}, "htm": {"htm.umd.js"}}
	// The scripts share one scope, in this order.
	pictureScripts = []string{"dom.js", "model.js", "fold.js", "layout.js", "wires.js", "draw.js", "viewport.js", "picture.js", "search.js", "panel.js", "explorer.js"}
)

// Application is what a page adds to the picture's own scripts and styles.
type Application struct {
	Script, Style string
	// Data is JSON. Without it the page may ask its own server.
	Data string
}

// HTML writes one page that holds its data, its styles and its scripts. Its content security
// policy lets only those run, and forbids every request.
func HTML(graphs ...*Graph) (string, error) {
	// Marshal escapes "<", so no name can end the element that holds the data.
	data, err := json.Marshal(graphs)
	html, _ := Page(Application{Script: read("static.js"), Data: string(data)})
	return html, err
}

// Page writes the page of an application, and the content security policy that it has in it.
func Page(application Application) (html, policy string) {
	var script strings.Builder
	for _, name := range slices.Sorted(maps.Keys(libraries)) {
		script.WriteString("/* " + name + ":\n\n" + read(name+"/LICENSE") + "*/\n")
		for _, file := range libraries[name] {
			// A library's last lines point to files beside it, which the page does not have.
			script.WriteString(trailer.ReplaceAllString(read(name+"/"+file), "") + "\n")
		}
	}
	for _, name := range pictureScripts {
		script.WriteString(read(name))
	}
	script.WriteString(plainLineEnds(application.Script))
	style := read("page.css") + plainLineEnds(application.Style)
	policy = fmt.Sprintf("default-src 'none'; img-src data:; script-src '%s'; style-src '%s'; base-uri 'none'; form-action 'none'", hash(script.String()), hash(style))
	if application.Data == "" {
		policy += "; connect-src 'self'"
	}
	return strings.NewReplacer("{{data}}", application.Data, "{{script}}", script.String(), "{{style}}", style, "{{policy}}", policy).Replace(read("page.html")), policy
}

var trailer = regexp.MustCompile(`(?s)(/\*! For license|//# sourceMappingURL).*`)

func read(name string) string {
	content, _ := page.ReadFile("page/" + name) // It is in the binary.
	return plainLineEnds(string(content))
}

// plainLineEnds gives the text as a browser hashes it.
func plainLineEnds(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}
