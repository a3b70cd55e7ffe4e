package edit

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/tailscale/hujson"
)

// jsonFile is what the nodes of one file share.
type jsonFile struct {
	indent string
	err    error // the first reason why the edit cannot be made
}

var firstIndent = regexp.MustCompile(`(?m)^([ \t]+)"`)

// EditJSON plans the changes that edit makes to a file's top-level object.
// If the edit leaves the object empty, the file is removed, unless it is a symbolic link.
func (p *Plan) EditJSON(path string, edit func(root Node)) {
	p.Edit(path, func(text string) (string, error) {
		source := text
		if strings.TrimSpace(text) == "" {
			source = "{}\n"
		}
		root, err := parseObject(source)
		if err != nil {
			return "", err
		}

		edit(root)

		edited := root.syntax.String()
		isEmpty := strings.Join(strings.Fields(edited), "") == "{}"
		switch {
		case root.file.err != nil:
			return "", root.file.err
		case edited == source:
			return text, nil
		case isEmpty && !isLink(path):
			return "", nil
		}
		return edited, nil
	})
}

func parseObject(source string) (Node, error) {
	syntax, err := hujson.Parse([]byte(source))
	if err != nil {
		return Node{}, fmt.Errorf("it is not JSON (%s)", strings.TrimPrefix(err.Error(), "hujson: "))
	}
	if syntax.Value.Kind() != '{' {
		return Node{}, errors.New("it is not a JSON object")
	}
	file := &jsonFile{indent: "  "}
	if match := firstIndent.FindStringSubmatch(source); match != nil {
		file.indent = match[1]
	}
	return Node{syntax: &syntax, file: file}, nil
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

// ReadJSON decodes a file that may have comments. If the file cannot be read, into is left as it is.
func ReadJSON(path string, into any) {
	standard, _ := hujson.Standardize([]byte(ReadText(path) + "\n")) // which ends a last comment
	_ = json.Unmarshal(standard, into)
}
