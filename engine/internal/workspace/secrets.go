package workspace

import (
	"bytes"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mimir/engine/internal/workspace/ignore"
	"mimir/engine/textual"
)

// The names that may hold secrets, in any case. Only the operator's setting lifts one.
var (
	// A repository's own folder holds the passwords of its remotes.
	secretFolders = ignore.Expand(`.git/ .ssh/ .gnupg/ .aws/ .kube/ .docker/`)
	// These are names of files only, since a package may well be called credentials.
	secretFiles = ignore.Expand(`.env .env.* *.env .envrc *.tfstate.* id_{rsa,dsa,ecdsa,ed25519} service-account*.json
		*.{pem,key,p12,pfx,cer,crt,der,keystore,jks,bks,ppk,pub,credentials,secret,kdbx,tfstate,tfvars}
		{.npmrc,.yarnrc,.pypirc,.netrc,_netrc,.pgpass,.htpasswd,.git-credentials,credentials,kubeconfig}
		{*password*,*passwd*,*secret*,*credential*,*apikey*,*api_key*,*private_key*}.{txt,json,yml,yaml,toml,ini,csv}
		{token,*[._-]token}.{txt,json,yml,yaml,toml,ini,csv}`)
)

// keyFormats finds private keys. The slow expression runs only on a file that has the plain mark.
var keyFormats = []struct {
	mark       string
	expression *regexp.Regexp
}{
	{"PRIVATE KEY", regexp.MustCompile(`\A\s*-{4,5} ?BEGIN [A-Z0-9 ]*PRIVATE KEY`)},
	// Further in, the key's body must follow, so that code which only names the header is not taken for a key.
	{"PRIVATE KEY", regexp.MustCompile(`(?s)-{4,5} ?BEGIN [A-Z0-9 ]*PRIVATE KEY.{0,300}?[A-Za-z0-9+/]{40}`)},
	{"PuTTY-User-Key-File-", regexp.MustCompile(`(?m)^Private-Lines: \d`)},
	{"AGE-SECRET-KEY-1", regexp.MustCompile(`AGE-SECRET-KEY-1[A-Z0-9]{58}`)},
}

// Secrets is the one test of whether a file is kept out of the index and away from models.
type Secrets struct{ forFiles, forFolders ignore.Rules }

// NewSecrets adds the operator's patterns to the built-in ones. A pattern with a slash applies at any depth,
// so that it means the same whichever folder is indexed or worked in.
func NewSecrets(sensitive []string) Secrets {
	var added []string
	for _, pattern := range sensitive {
		added = append(added, atAnyDepth(strings.ToLower(pattern)))
	}
	const reason = "may hold secrets, as"
	return Secrets{
		forFiles:   ignore.Patterns(slices.Concat(secretFiles, added), "/", reason),
		forFolders: ignore.Patterns(slices.Concat(secretFolders, added), "/", reason),
	}
}

func atAnyDepth(pattern string) string {
	glob, lifts := strings.CutPrefix(pattern, "!")
	if !strings.Contains(strings.TrimSuffix(glob, "/"), "/") {
		return pattern
	}
	glob = "**/" + strings.TrimPrefix(glob, "/")
	if lifts {
		return "!" + glob
	}
	return glob
}

// Reason returns why a file may hold secrets, by its absolute path or its contents, or else nothing.
func (s Secrets) Reason(path string, contents []byte) string {
	if why := s.ByPath(path, false); why != "" {
		return why
	}
	if text, err := textual.Decode(contents); err == nil {
		contents = text
	}
	for _, format := range keyFormats {
		if bytes.Contains(contents, []byte(format.mark)) && format.expression.Match(contents) {
			return "holds a private key"
		}
	}
	return ""
}

// ByPath is the part of Reason that needs no reading: the name, and those of the folders above.
func (s Secrets) ByPath(path string, isDir bool) string {
	why := s.ByName(path, isDir)
	if parent := filepath.Dir(path); why == "" && parent != path {
		return s.ByPath(parent, true)
	}
	return why
}

// ByName is ByPath for a walk, which has tested the folders above already.
func (s Secrets) ByName(path string, isDir bool) string {
	rules := s.forFiles
	if isDir {
		rules = s.forFolders
	}
	why, _ := rules.Match(strings.ToLower(path), isDir)
	return why
}
