package host

import (
	"encoding/json"
	"errors"
	"regexp"
	"slices"

	"mimir/engine/host/edit"
)

// ServerName is Mimir's name in a host's list of MCP servers.
const ServerName = "mimir"

// httpMembers are the members that only a server over HTTP has.
var httpMembers = []string{"url", "headers", "headersHelper", "auth", "oauth", "bearerToken", "bearerTokenEnv"}

var loopbackURL = regexp.MustCompile(`^http://(127\.0\.0\.1|localhost|\[::1\])[:/]`)

// CheckServerURL refuses an entry that has Mimir's name but the URL of a remote server.
func CheckServerURL(url any) error {
	if address, isSet := url.(string); isSet && !loopbackURL.MatchString(address) {
		return errors.New(`it has another server named "mimir"; give that server a different name`)
	}
	return nil
}

// SetServer adds, updates or removes Mimir's entry under "mcpServers", and keeps the members that the user added.
// It returns the entry, and whether there is one now.
func SetServer(root edit.Node, setup Setup, tools string) (server edit.Node, exists bool) {
	if err := CheckServerURL(root.Find("mcpServers").Find(ServerName).Find("url").Value()); err != nil {
		root.Fail(err)
		return edit.Node{}, false
	}
	if setup.Remove {
		root.DropIn([]string{"mcpServers"}, func(entry edit.Entry) bool { return entry.HasName(ServerName) })
		return edit.Node{}, false
	}

	server = root.Object("mcpServers").Object(ServerName)
	server.Drop(isForHTTP)
	server.Set("command", setup.Binary)
	server.Set("args", setup.ServerArguments(server.Find("args").Value(), tools))
	return server, true
}

func isForHTTP(member edit.Entry) bool {
	if member.HasName("type") {
		return !member.Equals("stdio")
	}
	return slices.ContainsFunc(httpMembers, member.HasName)
}

// ServerCommand returns the command of Mimir's entry under "mcpServers" in a file. It is empty if there is no entry.
func ServerCommand(path string) string {
	var file struct {
		Servers map[string]struct{ Command string } `json:"mcpServers"`
	}
	edit.ReadJSON(path, &file)
	return file.Servers[ServerName].Command
}

// ServerEntry returns Mimir's entry in the form that most hosts use.
func ServerEntry(setup Setup) map[string]any {
	return map[string]any{"command": setup.Binary, "args": setup.LeanServerArguments()}
}

// JSONSnippet returns a settings file that has only Mimir's entry, in the list of servers of that name.
func JSONSnippet(listName string, entry map[string]any) string {
	file := map[string]any{listName: map[string]any{ServerName: entry}}
	text, _ := json.MarshalIndent(file, "", "  ") // an entry has only strings and booleans
	return string(text)
}
