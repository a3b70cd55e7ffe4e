package settings

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/adrg/xdg"
	"github.com/spf13/pflag"
)

// sources is what a user gave. Flags and variables are separated by spaces.
type sources struct{ flags, variables, file string }

func (given sources) load(t *testing.T) (Settings, error) {
	t.Helper()
	t.Cleanup(xdg.Reload) // it runs after the variables are restored
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	t.Setenv("OLLAMA_HOST", "")
	xdg.Reload()
	for _, s := range all {
		for _, variable := range s.variables() {
			t.Setenv(variable, "")
		}
	}
	for entry := range strings.FieldsSeq(given.variables) {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}

	if err := os.MkdirAll(Folder(), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(File(), []byte(given.file), 0o600); err != nil {
		t.Fatal(err)
	}
	flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
	Declare(flags)
	if err := flags.Parse(strings.Fields(given.flags)); err != nil {
		t.Fatal(err)
	}
	return Load(flags)
}

func TestLoad(t *testing.T) {
	model := func(s Settings) any { return s.Endpoint.Model }
	scriptTime := func(s Settings) any { return s.Code.Time }
	codeIsOff := func(s Settings) any { return s.Code.Off }
	roots := func(s Settings) any { return s.Roots }
	port := func(s Settings) any { return s.Port }
	baseURL := func(s Settings) any { return s.Endpoint.URL }
	for _, c := range []struct {
		given sources
		field func(Settings) any
		want  string
	}{
		{sources{flags: "--model flag", variables: "MIMIR_MODEL=own", file: `model = "file"`}, model, "flag"},
		{sources{variables: "MIMIR_MODEL=own MIMIR_DEFAULT_MODEL=peer"}, model, "own"},
		{sources{variables: "MIMIR_DEFAULT_MODEL=peer", file: `model = "file"`}, model, "peer"},
		{sources{file: `MODEL = "file"`}, model, "file"},
		{sources{variables: "OLLAMA_HOST=127.0.0.1:1"}, baseURL, "http://127.0.0.1:1"},
		{sources{variables: "OLLAMA_HOST=127.0.0.1:1", file: `base-url = "http://own"`}, baseURL, "http://own"},
		{sources{flags: "--script-time 90"}, scriptTime, "1m30s"},
		{sources{flags: "--script-time 2m"}, scriptTime, "2m0s"},
		{sources{file: "script_time = 5"}, scriptTime, "5s"},
		{sources{}, codeIsOff, "false"},
		{sources{flags: "--code-mode false"}, codeIsOff, "true"},
		{sources{file: "code-mode = false"}, codeIsOff, "true"},
		{sources{flags: "--roots /a,,/b --roots /c"}, roots, "[/a /b /c]"},
		{sources{file: `roots = ["/a", "/b"]`}, roots, "[/a /b]"},
		{sources{}, port, "9042"},
		{sources{flags: "--port 0"}, port, "0"},
		{sources{flags: "--port OFF"}, port, "-1"},
		{sources{flags: "--tools -agent"}, func(s Settings) any { return s.Toolsets }, "[-agent -memory]"},
		{sources{flags: "--no-auth=false", file: "no-auth = true"}, func(s Settings) any { return s.NoAuth }, "false"},
	} {
		loaded, err := c.given.load(t)
		if err != nil {
			t.Errorf("%+v: %v", c.given, err)
		} else if got := fmt.Sprint(c.field(loaded)); got != c.want {
			t.Errorf("%+v: got %s, want %s", c.given, got, c.want)
		}
	}
}

func TestAnErrorNamesItsSource(t *testing.T) {
	for given, want := range map[sources]string{
		{flags: "--concurrency 0"}:                    "--concurrency must be a whole number from 1 to 4096",
		{flags: "--hook-wait 10m"}:                    "--hook-wait must be a duration from 1 to 540 seconds",
		{flags: "--require-integrity-key"}:            "no key is named",
		{variables: "ENGRAM_PORT=65536"}:              "ENGRAM_PORT must be a port",
		{file: "\nmodel = o4"}:                        "config.toml:2:",
		{file: `modell = "a"`}:                        `did you mean "model"`,
		{file: "model = true"}:                        "model must be text in quotes",
		{file: `model = ["a"]`}:                       "model must be text in quotes",
		{file: "max-runs = 1\nmax_runs = 2"}:          "max-runs is set twice",
		{file: "[endpoints.a]"}:                       "[endpoints.a] needs a url",
		{file: "[endpoints.a]\nkey-variable = 'sk-'"}: "not the key itself",
		{file: "[endpoints.a]\nprices.m.input = 1"}:   "prices must be",
	} {
		if _, err := given.load(t); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%+v: got %v, want an error with %q", given, err, want)
		}
	}
}

func TestANewServerGetsNoneOfTheOldServersSettings(t *testing.T) {
	older := Values{BaseURL: "http://old", APIKey: "secret", Model: "m", Port: "1"}
	for _, c := range []struct{ newer, want Values }{
		{newer: Values{BaseURL: "http://new"}, want: Values{BaseURL: "http://new", Port: "1"}},
		{newer: Values{BaseURL: "http://old"}, want: older},
		{newer: Values{Port: "2"}, want: Values{BaseURL: "http://old", APIKey: "secret", Model: "m", Port: "2"}},
	} {
		if got := c.newer.Over(older); !maps.Equal(got, c.want) {
			t.Errorf("%v over %v: got %v, want %v", c.newer, older, got, c.want)
		}
	}
}
