package redact

import (
	"context"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/internal/memory/search"
	"mimir/engine/internal/redact/secret"
	"mimir/store"
)

// unescape lets the rules read JSON, with a member's name still beside its value.
var unescape = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\r`, "\r", `\t`, "\t", `\"`, `"`)

// suspects gathers likely secrets, each with its places.
type suspects struct {
	found []api.Suspect
	at    map[string]int
}

func (s *suspects) look(kind, where, text string) {
	for _, finding := range secret.Find(text) {
		if _, known := s.at[finding.Text]; !known {
			s.at[finding.Text] = len(s.found)
			s.found = append(s.found, api.Suspect{Rule: finding.Rule, Text: finding.Text, Hint: hint(finding.Text)})
		}
		suspect, place := &s.found[s.at[finding.Text]], api.Copy{Kind: kind, Where: where}.Place()
		if !slices.Contains(suspect.Places, place) {
			suspect.Places = append(suspect.Places, place)
		}
	}
}

// hint shows at most a quarter of a secret.
func hint(text string) string {
	letters := []rune(text)
	return string(letters[:min(6, len(letters)/6)]) + "…" + string(letters[len(letters)-min(3, len(letters)/12):])
}

// Scan finds the likely keys and tokens in memory, indexed files, rules, runs and logs.
func (r *Redactor) Scan(ctx context.Context) (api.Suspects, error) {
	s := suspects{found: []api.Suspect{}, at: map[string]int{}}
	for record, err := range r.Store.EveryRecord(ctx) {
		if err != nil {
			return api.Suspects{}, err
		}
		s.look(kindOf(record), recordPlace(record.ID), record.Title+"\n"+search.Body(record))
	}
	for revision, err := range r.Store.EveryRevision(ctx) {
		if err != nil {
			return api.Suspects{}, err
		}
		s.look("revision", revisionPlace(revision), revision.Title+"\n"+search.Body(store.Record{Content: revision.Content, Properties: revision.Properties}))
	}
	for link, err := range r.Store.EveryLink(ctx) {
		if err != nil {
			return api.Suspects{}, err
		}
		s.look("link", linkPlace(link), search.Body(store.Record{Properties: link.Properties}))
	}
	names, err := r.Store.Names(ctx, func(name store.Name) bool { return name.Table == "rules" })
	if err != nil {
		return api.Suspects{}, err
	}
	for _, name := range names {
		s.look(name.Place, "", unescape.Replace(name.Text))
	}
	hasSecret := func(body string) bool { return len(secret.Find(unescape.Replace(body))) > 0 }
	payloads, _, err := payloadsWhere(ctx, r.Store.View, 0, hasSecret)
	if err != nil {
		return api.Suspects{}, err
	}
	for _, p := range payloads {
		kind, where := p.place()
		s.look(kind, where, unescape.Replace(p.Body))
	}
	err = r.RewriteLogs(func(name, text string) string {
		s.look("log file", name, text)
		return text
	})
	return api.Suspects{Suspects: s.found}, err
}
