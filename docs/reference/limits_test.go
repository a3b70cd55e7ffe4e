package reference

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"strings"
	"testing"
	"text/template"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// TestTheReferenceOfLimits fills limits.tmpl with the values of the constants that it names.
func TestTheReferenceOfLimits(t *testing.T) {
	valueAs := func(format func(int64) string) func(folder, name string) (string, error) {
		return func(folder, name string) (string, error) {
			value, err := valueOf(folder, name)
			return format(value), err
		}
	}
	functions := template.FuncMap{"bytes": valueAs(asBytes), "count": valueAs(asCount), "time": valueAs(asTime)}
	limits, err := template.New("limits.tmpl").Funcs(functions).ParseFiles("limits.tmpl")
	if err != nil {
		t.Fatal(err)
	}
	var page strings.Builder
	if err := limits.Execute(&page, nil); err != nil {
		t.Fatal(err)
	}
	checkPage(t, "limits.md", page.String())
}

var timeUnits = strings.NewReplacer("time.Second", "1e9", "time.Minute", "60e9", "time.Hour", "3600e9")

// valueOf evaluates a constant of the package in a folder. Its expression may have only numbers and units of time.
func valueOf(folder, name string) (int64, error) {
	expression, err := findConstant(folder, name)
	if err != nil {
		return 0, err
	}
	result, err := types.Eval(token.NewFileSet(), nil, token.NoPos, timeUnits.Replace(types.ExprString(expression)))
	if err != nil {
		return 0, fmt.Errorf("%s in %s: %w", name, folder, err)
	}
	value, _ := constant.Int64Val(constant.ToInt(result.Value))
	return value, nil
}

func findConstant(folder, name string) (ast.Expr, error) {
	paths, _ := filepath.Glob(filepath.Join("../..", folder, "*.go")) // the pattern is sound
	var found []ast.Expr
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		for node := range ast.Preorder(file) {
			if spec, isValue := node.(*ast.ValueSpec); isValue && spec.Names[0].Name == name && spec.Values != nil {
				found = append(found, spec.Values[0])
			}
		}
	}
	if len(found) != 1 {
		return nil, fmt.Errorf("got %d constants named %s in %s, want 1", len(found), name, folder)
	}
	return found[0], nil
}

func asCount(value int64) string { return message.NewPrinter(language.English).Sprint(value) }

type unit struct {
	name string
	size int64
}

// inLargestUnit uses the first of some units that divides the value.
func inLargestUnit(value int64, units ...unit) string {
	for _, u := range units {
		if value%u.size == 0 {
			return asCount(value/u.size) + " " + u.name
		}
	}
	return asCount(value)
}

func asBytes(value int64) string {
	return inLargestUnit(value, unit{"GiB", 1 << 30}, unit{"MiB", 1 << 20}, unit{"KiB", 1 << 10}, unit{"bytes", 1})
}

func asTime(value int64) string {
	const day = 24 * time.Hour
	if value > int64(day) {
		return inLargestUnit(value, unit{"days", int64(day)})
	}
	return inLargestUnit(value,
		unit{"h", int64(time.Hour)}, unit{"min", int64(time.Minute)}, unit{"s", int64(time.Second)})
}
