package host

import "slices"

func commandIn(path string) string {
	var file struct {
		Servers map[string]struct{ Command string } `json:"mcpServers"`
	}
	readJSON(path, &file)
	return file.Servers[serverName].Command
}

// httpMembers belong to a server over HTTP.
var httpMembers = []string{"url", "headers", "headersHelper", "auth", "oauth", "bearerToken", "bearerTokenEnv"}

// setServer keeps whatever else the user gave an entry of that name, and returns the entry.
func setServer(root node, s Setup, tools string) node {
	if err := checkOwn(root.find("mcpServers").find(serverName).find("url").plain()); err != nil {
		root.file.fault = err
		return root.find("")
	}
	if s.Remove {
		root.dropIn([]string{"mcpServers"}, func(_ node, e entry) bool { return e.named(serverName) })
		return root.find("")
	}
	server := root.object("mcpServers").object(serverName)
	server.drop(func(e entry) bool {
		return slices.ContainsFunc(httpMembers, e.named) || e.named("type") && !server.at(e).equals("stdio")
	})
	server.set("command", s.Binary)
	server.set("args", s.serverArguments(server.find("args").plain(), tools))
	return server
}
