package conventions

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
)

const root = "../../.."

// eachProductFile leaves out tests and what serves them, which may state a fact again in order to check it.
func eachProductFile(t *testing.T, visit func(path string, positions *token.FileSet, file *ast.File)) {
	t.Helper()
	visited := 0
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || strings.HasPrefix(path, "internal/testing/") {
			return err
		}
		positions := token.NewFileSet()
		file, err := parser.ParseFile(positions, filepath.Join(root, path), nil, parser.SkipObjectResolution)
		if err == nil {
			visited++
			visit(path, positions, file)
		}
		return err
	})
	if err != nil || visited < 100 {
		t.Fatalf("read %d files: %v", visited, err)
	}
}

func parse(t *testing.T, statements string) *ast.File {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), "", "package p\nfunc f() {\n"+statements+"\n}", 0)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

var factLiteral = regexp.MustCompile(`^(x-death|x-(first|last)-death-.*|B?CC|rmqtopo\.|x-rmqtopo-.*|amq\..*|x-queue-type|x-match|x-delay|` +
	`administrator|policymaker|monitoring|maxlen)$`)

// copiesOfFacts finds the version tests, the names and the keys of settings that have their home in internal/facts.
func copiesOfFacts(file *ast.File) (found []ast.Node) {
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.CallExpr:
			if method, isMethod := node.Fun.(*ast.SelectorExpr); isMethod && method.Sel.Name == "AtLeast" && len(node.Args) == 2 {
				found = append(found, node)
			}
		case *ast.BasicLit:
			text, _ := strconv.Unquote(node.Value)
			// The plugins' keys are left out, as they are also the names of other things.
			if row := setting.Find(setting.KeyOf(text)); factLiteral.MatchString(text) || row.Key != "" && (row.ActsOn == setting.Queues || row.Field != "") {
				found = append(found, node)
			}
		}
		return true
	})
	return found
}

func TestBrokerFactsHaveOneHome(t *testing.T) {
	if found := copiesOfFacts(parse(t, `_ = v.AtLeast(4, 0) && h["x-death"] && a["x-message-ttl"] && h["other"]`)); len(found) != 3 {
		t.Fatalf("the check finds %d of 3 copies in its example", len(found))
	}
	eachProductFile(t, func(path string, positions *token.FileSet, file *ast.File) {
		// A hazard's code may be spelt like a key.
		if strings.HasPrefix(path, "internal/facts/") || path == "internal/hazard/catalog.go" {
			return
		}
		for _, node := range copiesOfFacts(file) {
			t.Errorf("%s: take this from internal/facts", positions.Position(node.Pos()))
		}
	})
}

// effectsInHeaders allows a declaration, and an assignment of the error that the statement goes on to test.
func effectsInHeaders(file *ast.File) (found []ast.Node) {
	ast.Inspect(file, func(node ast.Node) bool {
		var header ast.Stmt
		switch node := node.(type) {
		case *ast.IfStmt:
			header = node.Init
		case *ast.SwitchStmt:
			header = node.Init
		}
		if header != nil && !declaresOrAssignsError(header) {
			found = append(found, header)
		}
		return true
	})
	return found
}

func declaresOrAssignsError(statement ast.Stmt) bool {
	assignment, isAssignment := statement.(*ast.AssignStmt)
	if !isAssignment {
		return false
	}
	last, isName := assignment.Lhs[len(assignment.Lhs)-1].(*ast.Ident)
	return assignment.Tok == token.DEFINE || isName && last.Name == "err"
}

func TestHeadersHaveNoSideEffects(t *testing.T) {
	if found := effectsInHeaders(parse(t, "if n++; n > 1 {}\nswitch a = b; {}\nif x, err = f(); err != nil {}\nif y := g(); y {}")); len(found) != 2 {
		t.Fatalf("the check finds %d of 2 side effects in its example", len(found))
	}
	eachProductFile(t, func(_ string, positions *token.FileSet, file *ast.File) {
		for _, node := range effectsInHeaders(file) {
			t.Errorf("%s: put this in a statement of its own", positions.Position(node.Pos()))
		}
	})
}
