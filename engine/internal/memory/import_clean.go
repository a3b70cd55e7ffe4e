package memory

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"mimir/store"
)

// uidForm leaves no room for text, since a uid is never redacted.
var uidForm = regexp.MustCompile(`^(obs|prompt|summary)-[0-9a-f-]{8,64}$`)

// cleanArchive readies an archive and finds every fault of it, before anything is written.
func cleanArchive(archive *Archive) (err error) {
	for i := range archive.Sessions {
		if archive.Sessions[i], err = cleanedSession(archive.Sessions[i]); err != nil {
			return fmt.Errorf("session %d of the file: %w", i+1, err)
		}
	}
	seen := map[string]int{}
	for i := range archive.Records {
		r := &archive.Records[i]
		before := strings.TrimSpace(r.Title) + trimContent(r.Content)
		r.Record, err = cleaned(r.Record)
		if err := cmp.Or(err, cleanRevisions(r.Revisions)); err != nil {
			if r.ID == 0 {
				return fmt.Errorf("record %d of the file: %w", i+1, err)
			}
			return fmt.Errorf("%s #%d of the file: %w", r.Kind, r.ID, err)
		}
		r.Record = masked(r.Record)
		r.cleaned = r.Title+r.Content != before
		if r.Kind == store.KindSummary {
			r.Type, r.Title = store.SummaryType, cmp.Or(r.Title, summaryTitle(r.Project))
		}
		r.Session, r.Revision, r.Duplicates = cmp.Or(r.Session, looseSession), max(r.Revision, 1), max(r.Duplicates, 1)
		// With no id of its own, a record is known by its place and never by its
		// text, which would stay guessable after a redaction.
		if !uidForm.MatchString(r.UID) {
			place := fmt.Sprintf("%s %d %q %d", r.Kind, r.ID, r.Session, r.CreatedAt.Unix())
			sum := sha256.Sum256(fmt.Append(nil, place, seen[place]))
			r.UID = uid(r.Kind, sum[:8])
			seen[place]++
		}
	}
	// Notes go first, so that they can keep the ids by which they cite each other. One with no id takes none of those.
	slices.SortStableFunc(archive.Records, func(a, b Archived) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(cmp.Or(a.ID, math.MaxInt64), cmp.Or(b.ID, math.MaxInt64)))
	})
	return cleanLinks(archive.Links)
}

func cleanRevisions(revisions []store.Revision) error {
	for i, r := range revisions {
		text, err := cleaned(store.Record{
			Type: r.Type, Title: r.Title, Properties: r.Properties, Content: r.Content, Author: r.Author,
		})
		if err != nil {
			return err
		}
		text.Revision = r.Number
		text.UpdatedAt = r.WrittenAt
		revisions[i] = versionOf(text)
	}
	return nil
}

func cleanLinks(links []store.NamedLink) (err error) {
	for i := range links {
		link := &links[i]
		link.Type = Clean(link.Type)
		link.Author = Clean(link.Author)
		link.Properties, err = cleanProperties(link.Properties)
		if err := cmp.Or(err, checkNames(link.Type, link.Author)); err != nil {
			return fmt.Errorf("link %d of the file: %w", i+1, err)
		}
	}
	return nil
}
