package sandbox

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mimir/engine/api"
	"mimir/engine/internal/proc"
	"mimir/engine/textual"
)

// Checker returns the path of tsc, or nothing.
func Checker() string {
	path, _ := exec.LookPath("tsc") // without it, types go unchecked
	return path
}

// noResolve keeps tsc from opening any file that a script names.
const tsconfig = `{"files": ["mimir.d.ts", "script.ts"], "compilerOptions": {
	"strict": true, "noEmit": true, "noResolve": true, "skipLibCheck": true,
	"types": [], "target": "es2022", "lib": ["esnext"]}}`

const globals = `
declare const input: any;
declare const console: Record<"log" | "info" | "debug" | "table" | "dir" | "warn" | "error",
	(...values: unknown[]) => void>;
`

var (
	// naming is the keywords by which a script could name a file. tsc is shown other words of their length, so it
	// does not even look for one.
	naming     = regexp.MustCompile(`\b(import|export|require|module)\b`)
	diagnostic = regexp.MustCompile(`(?m)^script\.ts\((\d+),\d+\): error TS(\d+): (.*)$`)
	// untyped is tsc's complaints about a type that was left out, as JavaScript does. The last two are about values
	// of unknown type, such as the variable of a catch.
	untyped = strings.Fields("7005 7006 7008 7010 7011 7015 7018 7019 7022 7023 7024 7031 7034 7053 2683 2571 18046")
	unknown = regexp.MustCompile(`^Cannot find name '(\w+)'`)
)

// checkTypes leaves the program as it is if tsc does not work.
func (p *Program) checkTypes(ctx context.Context, checker, types string) error {
	script := "async function __main() {" + naming.ReplaceAllStringFunc(p.source, strings.ToUpper) + "\n}\n"
	sources := map[string]string{"tsconfig.json": tsconfig, "mimir.d.ts": types + globals, "script.ts": script}
	output, err := runChecker(ctx, checker, sources)
	found := diagnostic.FindAllStringSubmatch(output, -1)
	if err != nil && len(found) == 0 {
		p.Checked = api.CheckerFailed
		return context.Cause(ctx)
	}
	const mostShown = 5
	var faults []error
	for _, match := range found {
		line, _ := strconv.Atoi(match[1]) // the pattern takes only digits
		if err := typeFault(line, match[2], match[3]); err != nil && len(faults) < mostShown {
			faults = append(faults, err)
		}
	}
	p.Checked = api.CheckedTypes
	return errors.Join(faults...)
}

// typeFault words one of tsc's complaints. It returns nil for one that plain JavaScript would draw too.
func typeFault(line int, code, complaint string) error {
	if slices.Contains(untyped, code) || strings.HasSuffix(complaint, "on type '{}'.") {
		return nil
	}
	if match := unknown.FindStringSubmatch(complaint); match != nil {
		name := match[1]
		if absent.MatchString(name+" is not defined") || naming.MatchString(strings.ToLower(name)) {
			return fault(api.CodeScriptInvalid, line, "%s", nothingOutside)
		}
	}
	return fault(api.CodeScriptInvalid, line, "%s (TS%s)", textual.Shorten(complaint, 500), code)
}

func runChecker(ctx context.Context, checker string, files map[string]string) (string, error) {
	folder, err := os.MkdirTemp("", "mimir-tsc-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(folder)
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, defaultTime)
	defer cancel()
	return proc.Output(ctx, proc.Spec{
		Command: []string{checker, "--project", ".", "--pretty", "false"},
		Dir:     folder,
		Env:     []string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME")},
	})
}
