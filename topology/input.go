package topology

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Input is a set of files in memory. It can be loaded once for each environment, even if it came from a pipe.
type Input struct {
	files    []inputFile
	problems Problems
	notices  []Problem
}

type inputFile struct {
	name    string
	content []byte
}

// ReadInput reads what [Load] would. A file that cannot be read is reported by [Input.Load].
func ReadInput(paths []string, stdin io.Reader) *Input {
	in := &Input{}
	if len(paths) == 0 {
		in.problems = append(in.problems, Problem{Rule: ruleSyntax, Message: "no file was given"})
	}
	seen := map[string]bool{}
	for _, path := range paths {
		for _, file := range in.filesAt(path) {
			if identity := fileIdentity(file); !seen[identity] {
				seen[identity] = true
				in.readFile(file, stdin)
			}
		}
	}
	return in
}

func (in *Input) reportUnreadable(path string, err error) {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	in.problems = append(in.problems, Problem{Rule: ruleSyntax, Message: "cannot read it: " + err.Error(), Pos: Position{File: path}})
}

// fileIdentity lets a file that is named twice, or linked to, be read once.
func fileIdentity(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}

func (in *Input) filesAt(path string) []string {
	if path == "-" || !isFolder(path) {
		return []string{path}
	}
	var files []string
	err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		hidden := name != "." && strings.HasPrefix(entry.Name(), ".")
		if hidden && entry.IsDir() {
			return fs.SkipDir
		}
		switch file := filepath.Join(path, name); {
		case hidden || entry.IsDir():
		case entry.Type()&fs.ModeSymlink != 0 && isFolder(file):
			in.notices = append(in.notices, Problem{
				Rule: ruleSyntax, Message: "a link to a folder is not followed", Fix: "name it too, if it is part of the topology", Pos: Position{File: file},
			})
		case isTopologyFile(strings.ToLower(name)):
			files = append(files, file)
		}
		return nil
	})
	if err != nil {
		in.reportUnreadable(path, err)
	} else if len(files) == 0 {
		in.problems = append(in.problems, Problem{Rule: ruleSyntax, Message: "the folder has no .yaml, .yml or .json file", Pos: Position{File: path}})
	}
	return files
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isTopologyFile(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(name)) && !strings.HasSuffix(name, ".schema.json")
}

func (in *Input) readFile(path string, stdin io.Reader) {
	input := stdin
	if path == "-" {
		path = "<stdin>"
		if input == nil {
			input = strings.NewReader("")
		}
	} else {
		file, err := os.Open(path)
		if err != nil {
			in.reportUnreadable(path, err)
			return
		}
		defer file.Close()
		input = file
	}
	content, err := io.ReadAll(io.LimitReader(input, maxFileBytes+1))
	if err != nil {
		in.reportUnreadable(path, err)
		return
	}
	in.files = append(in.files, inputFile{path, content})
}
