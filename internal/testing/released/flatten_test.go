package released

import (
	"fmt"
	"go/format"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const apiHeader = `// The exported API of the last release, as one package. ` + "`make baseline`" + ` writes this file.
// Topology_Load stands for topology.Load. A name in lower case cannot be imported, but is
// reached through one that can.

package api

`

// flattener writes the API of some packages as the source of one. apidiff takes a type of another
// package by its name alone, so it would miss a change to an internal type and reject a move
// behind an alias. Unlike export data, source also holds no paths and outlasts a Go release.
type flattener struct {
	module       string
	public       []string
	packages     map[string]*types.Package
	imports      map[string]bool
	declarations map[string]string
}

// flattenAPI takes the public packages by their paths within the module in that folder.
func flattenAPI(t *testing.T, folder string, public ...string) string {
	f := &flattener{
		module: strings.TrimSpace(goList(t, folder, "-m")), public: public,
		packages: map[string]*types.Package{}, imports: map[string]bool{}, declarations: map[string]string{},
	}
	for _, pkg := range loadPackages(t, folder, f.module, public) {
		for _, name := range pkg.Scope().Names() {
			if token.IsExported(name) {
				f.declare(pkg.Scope().Lookup(name))
			}
		}
	}
	source := apiHeader
	for _, path := range slices.Sorted(maps.Keys(f.imports)) {
		source += fmt.Sprintf("import %s %q\n", identifier(path), path)
	}
	for _, name := range slices.Sorted(maps.Keys(f.declarations)) {
		source += "\n" + f.declarations[name] + "\n"
	}
	formatted, err := format.Source([]byte(source))
	must(t, err)
	return string(formatted)
}

func goList(t *testing.T, folder string, arguments ...string) string {
	t.Helper()
	var problems strings.Builder
	command := exec.CommandContext(t.Context(), "go", append([]string{"list"}, arguments...)...)
	command.Dir, command.Stderr = folder, &problems
	output, err := command.Output()
	if err != nil {
		t.Fatalf("go list: %v\n%s", err, &problems)
	}
	return string(output)
}

// loadPackages uses the importer of the standard library, which always matches the compiler.
func loadPackages(t *testing.T, folder, module string, paths []string) (packages []*types.Package) {
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(strings.TrimSpace(goList(t, folder, "-export", "-f", "{{.Export}}", path)))
	})
	for _, path := range paths {
		pkg, err := compiled.Import(module + "/" + path)
		must(t, err)
		packages = append(packages, pkg)
	}
	return packages
}

var identifier = strings.NewReplacer("/", "_", ".", "_", "-", "_").Replace

// declare adds an object of the module and all that it reaches, and returns its flat name.
func (f *flattener) declare(object types.Object) string {
	path := strings.TrimPrefix(object.Pkg().Path(), f.module+"/")
	name := identifier(path) + "_" + object.Name()
	if object.Exported() && slices.Contains(f.public, path) {
		name = strings.ToUpper(name[:1]) + name[1:]
	}
	if _, seen := f.declarations[name]; !seen {
		f.declarations[name] = "" // a type may reach itself
		f.declarations[name] = f.declaration(name, object)
	}
	return name
}

func (f *flattener) declaration(name string, object types.Object) string {
	switch object := object.(type) {
	case *types.Const:
		kind := f.spell(object.Type())
		if strings.HasPrefix(kind, "untyped ") {
			kind = ""
		}
		return fmt.Sprintf("const %s %s = %s", name, kind, object.Val().ExactString())
	case *types.Var:
		return fmt.Sprintf("var %s %s", name, f.spell(object.Type()))
	case *types.Func:
		return "func " + name + f.signature(object)
	}
	if alias, isAlias := object.Type().(*types.Alias); isAlias {
		return fmt.Sprintf("type %s%s = %s", name, f.typeParameters(alias.TypeParams()), f.spell(alias.Rhs()))
	}
	named := object.Type().(*types.Named)
	text := fmt.Sprintf("type %s%s %s\n", name, f.typeParameters(named.TypeParams()), f.underlying(named))
	for method := range named.Methods() {
		if method.Exported() {
			text += fmt.Sprintf("\nfunc (%s) %s%s", f.spell(method.Signature().Recv().Type()), method.Name(), f.signature(method))
		}
	}
	return text
}

func (f *flattener) signature(function *types.Func) string {
	return strings.TrimPrefix(f.spell(function.Type()), "func")
}

func (f *flattener) typeParameters(list *types.TypeParamList) string {
	if list.Len() == 0 {
		return ""
	}
	var parameters []string
	for parameter := range list.TypeParams() {
		parameters = append(parameters, parameter.Obj().Name()+" "+f.spell(parameter.Constraint()))
	}
	return "[" + strings.Join(parameters, ", ") + "]"
}

// underlying keeps of a struct's unexported fields only what shows: what they promote, and
// whether they rule out ==.
func (f *flattener) underlying(named *types.Named) string {
	structure, isStruct := named.Underlying().(*types.Struct)
	if !isStruct {
		return f.spell(named.Underlying())
	}
	var fields, incomparable string
	for field := range structure.Fields() {
		switch {
		case field.Embedded():
			fields += f.spell(field.Type()) + "\n"
		case field.Exported():
			fields += field.Name() + " " + f.spell(field.Type()) + "\n"
		case !types.Comparable(field.Type()):
			incomparable = "_ [0]func()\n"
		}
	}
	return "struct {\n" + fields + incomparable + "}"
}

var qualifiedName = regexp.MustCompile(`«(.+?)»\.(\w+)`)

// spell writes a type with flat names, and declares or imports each.
func (f *flattener) spell(t types.Type) string {
	text := types.TypeString(t, func(pkg *types.Package) string {
		f.packages[pkg.Path()] = pkg
		return "«" + pkg.Path() + "»"
	})
	return qualifiedName.ReplaceAllStringFunc(text, func(qualified string) string {
		parts := qualifiedName.FindStringSubmatch(qualified)
		path, name := parts[1], parts[2]
		if strings.HasPrefix(path, f.module+"/") {
			return f.declare(f.packages[path].Scope().Lookup(name))
		}
		f.imports[path] = true
		return identifier(path) + "." + name
	})
}
