package engine

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/run"
	"mimir/engine/internal/table"
	"mimir/engine/internal/workspace"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/engine/textual"
)

// readRows reads the rows of a start, and checks each as the input of the plan. shared is the start's own input.
func (e *Engine) readRows(from op.Origin, in api.Start, plan *graph.Plan, shared any) (table.Table, *run.Rows, error) {
	isSecret := func(path string) bool {
		isPrivate := workspace.WithinAny(e.access.Private, workspace.FollowLinks(path))
		return isPrivate || e.access.Secrets.ByPath(path, false) != ""
	}
	suffices := func(keys []string) bool { return hasAllThatIsRead(plan, keys, shared) }
	needs := table.Needs{IsSecret: isSecret, Suffices: suffices, ReadByScripts: keysReadByScripts(plan, shared)}
	read, err := table.Read(from.Folder, textual.Path(in.Each), needs)
	if err != nil {
		return read, nil, err
	}
	rows := &run.Rows{Form: read.Form}
	if rows.Shared, err = sharedMembers(shared, read.Rows); err != nil {
		return read, nil, err
	}
	for at, row := range read.Rows {
		if err := checkInput(plan, rows.InputOf(row), in.File); err != nil {
			return read, nil, op.Errorf(op.AsError(err, "").Code, "row %d of %s: %v%s", at+1, in.Each, err, keysOf(row))
		}
	}

	if in.Output != "" {
		rows.Output = absoluteIn(from.Folder, in.Output)
		err = table.CheckOutput(rows.Output)
	}
	return read, rows, err
}

// hasAllThatIsRead reports whether a row with these keys, and the start's own input, supply all that a plan reads.
func hasAllThatIsRead(plan *graph.Plan, keys []string, shared any) bool {
	row := map[string]any{}
	for _, key := range keys {
		row[key] = ""
	}
	sharedByRows, _ := shared.(map[string]any)
	maps.Copy(row, sharedByRows)
	return len(plan.InputProblems(row)) == 0
}

var (
	// memberOfInput matches input.name and input["name"].
	memberOfInput = regexp.MustCompile(`\binput(?:\??\.([\pL\pN_]+)|\[["']([^"']+)["']\])`)
	// patternOfInput matches {a, b: c} = input, and nameInPattern each member that it reads.
	patternOfInput = regexp.MustCompile(`(\{[^{}]*)\}\s*=\s*input\s*(?:[;\n]|as\b|$)`)
	nameInPattern  = regexp.MustCompile(`[{,]\s*([\pL\pN_]+)`)
)

// keysReadByScripts returns the members of a row that a plan's code nodes name, as far as their text shows.
func keysReadByScripts(plan *graph.Plan, shared any) (keys []string) {
	for _, source := range plan.ScriptsGivenInput() {
		for _, member := range memberOfInput.FindAllStringSubmatch(source, -1) {
			keys = append(keys, cmp.Or(member[1], member[2]))
		}
		for _, pattern := range patternOfInput.FindAllStringSubmatch(source, -1) {
			for _, name := range nameInPattern.FindAllStringSubmatch(pattern[1], -1) {
				keys = append(keys, name[1])
			}
		}
	}
	sharedByRows, _ := shared.(map[string]any)
	return slices.DeleteFunc(keys, func(key string) bool {
		_, isShared := sharedByRows[key]
		return isShared
	})
}

func absoluteIn(folder, typed string) string {
	if path := textual.Path(typed); !filepath.IsAbs(path) {
		return filepath.Join(folder, path)
	}
	return textual.Path(typed)
}

// keysOf ends a message about a row with the placeholders that it can fill.
func keysOf(row any) string {
	members, isObject := row.(map[string]any)
	if !isObject {
		return ""
	}
	keys := strings.Join(slices.Sorted(maps.Keys(members)), "}, {")
	return "\nThe row has {" + textual.Shorten(keys, 500) + "}."
}

// sharedMembers returns the members that a start's input adds to each row.
func sharedMembers(input any, rows []any) (map[string]jsonval.Value, error) {
	if input == nil {
		return nil, nil
	}
	members, isObject := input.(map[string]any)
	if !isObject {
		return nil, op.Errorf(op.CodeInvalidParams, "with rows, an input must be a JSON object, whose members each row gets")
	}
	shared := map[string]jsonval.Value{}
	for at, row := range rows {
		own, isObject := row.(map[string]any)
		if !isObject {
			return nil, op.Errorf(op.CodeInvalidParams, "row %d is not an object, so it cannot get the input's members", at+1)
		}
		for name, value := range members {
			if _, isOwn := own[name]; isOwn {
				return nil, op.Errorf(op.CodeInvalidParams, "both the input and row %d have %q; rename one", at+1, name)
			}
			shared[name] = jsonval.Value{Any: value}
		}
	}
	return shared, nil
}

func (e *Engine) writeRows(ctx context.Context, from op.Origin, in api.RowsRequest) (api.RowsWritten, error) {
	if in.Path != "" {
		in.Path = absoluteIn(from.Folder, in.Path)
		if err := table.CheckOutput(in.Path); err != nil {
			return api.RowsWritten{}, err
		}
	}
	return e.runs.WriteRows(ctx, in)
}
