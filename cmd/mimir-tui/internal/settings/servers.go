package settings

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"mimir/engine"
)

const serversKey = "servers"

// serverName has no double underscore, which parts the server from the tool in the name that a model sees.
var serverName = regexp.MustCompile(`^[A-Za-z](?:[_-]?[A-Za-z0-9]){0,23}$`)

// readServers reads the tables [servers.NAME]. A relative path of a program or a folder is taken from baseFolder.
func readServers(value any, baseFolder string) (map[string]engine.ServerConfig, error) {
	byName, isTable := value.(map[string]any)
	if !isTable {
		return nil, errors.New(`servers must be tables, as in [servers.NAME] with a line command = ["program"] or url = "…"`)
	}
	servers := map[string]engine.ServerConfig{}
	byPlainName := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		members, isTable := byName[name].(map[string]any)
		if !isTable {
			return nil, fmt.Errorf("[servers] has %s; each server needs a table of its own, as in [servers.NAME]", name)
		}
		if !serverName.MatchString(name) {
			return nil, fmt.Errorf("[servers.%s] needs another name: up to 24 letters and digits, with a letter first, "+
				"and a single - or _ between words", name)
		}
		plainName := strings.ReplaceAll(normaliseKey(name), "-", "")
		if other := byPlainName[plainName]; other != "" {
			return nil, fmt.Errorf("[servers.%s] and [servers.%s] are named too much alike; rename one", other, name)
		}
		byPlainName[plainName] = name

		server, err := readServer(members, baseFolder)
		if err != nil {
			return nil, fmt.Errorf("[servers.%s] %w", name, err)
		}
		servers[name] = server
	}
	return servers, nil
}

func readServer(members map[string]any, baseFolder string) (server engine.ServerConfig, err error) {
	var arguments []string
	for _, key := range slices.Sorted(maps.Keys(members)) {
		value := members[key]
		switch normaliseKey(key) {
		case "command":
			server.Command, err = readWords(value)
		case "args":
			arguments, err = readWords(value)
		case "env":
			server.Variables, err = readVariables(value)
		case "cwd":
			server.Folder, err = absolutePath(fmt.Sprint(value), baseFolder)
		case "url":
			server.URL, err = readServerURL(value)
		case "headers":
			server.Headers, err = readHeaders(value)
		case "timeout":
			server.Timeout, err = readTimeout(value)
		default:
			err = errors.New("is not known; a server has command, args, env and cwd, or url and headers, and timeout. " +
				"Other settings go above the first table")
		}
		if err != nil {
			return server, fmt.Errorf("%s %w", key, err)
		}
	}
	return completeServer(server, arguments, baseFolder)
}

func completeServer(
	server engine.ServerConfig, arguments []string, baseFolder string,
) (_ engine.ServerConfig, err error) {
	hasCommand := len(server.Command) > 0 && server.Command[0] != ""
	switch {
	case hasCommand == (server.URL != ""):
		return server, errors.New(`needs either a command, as in command = ["program"], or a url`)
	case hasCommand && server.Headers != nil:
		return server, errors.New("has headers, which only go with a url; a command takes env")
	case !hasCommand && (arguments != nil || server.Variables != nil || server.Folder != ""):
		return server, errors.New("has args, env or cwd, which only go with a command; a url takes headers")
	case !hasCommand:
		return server, nil
	}

	if server.Folder == "" {
		server.Folder, _ = os.UserHomeDir() // with none, the command runs where Mimir does
	}
	server.Command = append(server.Command, arguments...)
	for i, word := range server.Command {
		isProgramsPath := i == 0 && strings.Contains(word, "/")
		if isProgramsPath || strings.HasPrefix(word, "~/") {
			if server.Command[i], err = absolutePath(word, baseFolder); err != nil {
				return server, err
			}
		}
	}
	return server, nil
}

func readServerURL(value any) (string, error) {
	text, _ := value.(string)
	address, err := url.Parse(strings.TrimSpace(text))
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return "", errors.New(`must be an address in quotes, as in "https://example.com/mcp"`)
	}
	return address.String(), nil
}

func readHeaders(value any) (map[string]string, error) {
	byName, isTable := value.(map[string]any)
	if !isTable {
		return nil, errors.New(`must be a table, as in headers = { Authorization = "Bearer ${TOKEN}" }`)
	}
	headers := map[string]string{}
	for name, text := range byName {
		headers[name] = fmt.Sprint(text)
	}
	return headers, nil
}

func readTimeout(value any) (time.Duration, error) {
	timeout, err := time.ParseDuration(fmt.Sprint(value))
	if err != nil || timeout <= 0 {
		return 0, errors.New(`must be a time with its unit, as in "30s" or "10m"`)
	}
	return timeout, nil
}
