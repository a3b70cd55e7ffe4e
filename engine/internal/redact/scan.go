package redact

import (
	"context"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/host"
	"mimir/engine/internal/memory/search"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/op"
	"mimir/store"
)

// unescape lets the rules read JSON, with a member's name still beside its value.
var unescape = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\r`, "\r", `\t`, "\t", `\"`, `"`)

// secretScan gathers likely secrets, each with the places that hold it.
type secretScan struct {
	found          []api.Suspect
	indexOf        map[string]int // in found, by the secret's text
	isInAgentFiles bool
	unreadable     []string
}

// scanText adds the likely secrets of one place.
func (s *secretScan) scanText(kind, where, text string) {
	for _, finding := range secret.Find(text) {
		if host.IsUUID(finding.Text) && s.isInAgentFiles { // agents give one to every session and message
			continue
		}
		if _, known := s.indexOf[finding.Text]; !known {
			s.indexOf[finding.Text] = len(s.found)
			s.found = append(s.found, api.Suspect{Rule: finding.Rule, Text: finding.Text, Hint: hint(finding.Text)})
		}
		suspect := &s.found[s.indexOf[finding.Text]]
		location := api.Copy{Kind: kind, Where: where}.Location()
		if !slices.Contains(suspect.Places, location) {
			suspect.Places = append(suspect.Places, location)
		}
	}
}

// hint shows at most a quarter of a secret.
func hint(text string) string {
	letters := []rune(text)
	start := letters[:min(6, len(letters)/6)]
	end := letters[len(letters)-min(3, len(letters)/12):]
	return string(start) + "…" + string(end)
}

// Scan finds the likely keys and tokens in memory, indexed files, sessions, rules, runs, logs and the agents' files.
func (r *Redactor) Scan(ctx context.Context, from op.Origin, in api.Scan) (api.Suspects, error) {
	s := secretScan{found: []api.Suspect{}, indexOf: map[string]int{}}
	scans := []func(context.Context, store.View) error{s.scanMemory, s.scanEvents, s.scanRules, s.scanPayloads}
	for _, scan := range scans {
		if err := scan(ctx, r.Store.View); err != nil {
			return api.Suspects{}, err
		}
	}
	err := r.RewriteLogs(func(name, text string) string {
		s.scanText("log file", name, text)
		return text
	})
	if err != nil {
		return api.Suspects{}, err
	}
	hasUnsearched, err := r.scanAgentFiles(ctx, from, in.Transcripts, &s)
	return api.Suspects{Suspects: s.found, HasUnsearched: hasUnsearched, Unreadable: s.unreadable}, err
}

// scanMemory scans the records, their revisions and their links.
func (s *secretScan) scanMemory(ctx context.Context, view store.View) error {
	for record, err := range view.EveryRecord(ctx) {
		if err != nil {
			return err
		}
		s.scanText(kindOf(record), recordPlace(record.ID), record.Title+"\n"+search.Body(record))
	}
	for revision, err := range view.EveryRevision(ctx) {
		if err != nil {
			return err
		}
		body := search.Body(store.Record{Content: revision.Content, Properties: revision.Properties})
		s.scanText("revision", revisionPlace(revision), revision.Title+"\n"+body)
	}
	for link, err := range view.EveryLink(ctx) {
		if err != nil {
			return err
		}
		s.scanText("link", linkPlace(link), search.Body(store.Record{Properties: link.Properties}))
	}
	return nil
}

func (s *secretScan) scanRules(ctx context.Context, view store.View) error {
	names, err := view.Names(ctx, func(name store.Name) bool { return name.Table == "rules" })
	if err != nil {
		return err
	}
	for _, name := range names {
		s.scanText(name.Place, "", unescape.Replace(name.Text))
	}
	return nil
}

func (s *secretScan) scanPayloads(ctx context.Context, view store.View) error {
	hasSecret := func(body string) bool { return len(secret.Find(unescape.Replace(body))) > 0 }
	payloads, _, err := payloadsWhere(ctx, view, 0, hasSecret)
	if err != nil {
		return err
	}
	for _, p := range payloads {
		kind, where := p.location()
		s.scanText(kind, where, unescape.Replace(p.Body))
	}
	return nil
}
