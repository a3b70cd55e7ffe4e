package memory

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"mimir/store"
)

// uidForm leaves no room for text, since a uid is never redacted.
var uidForm = regexp.MustCompile(`^(obs|prompt|summary)-[0-9a-f-]{8,64}$`)

// IsUID reports whether a text has the form of a record's uid.
func IsUID(text string) bool { return uidForm.MatchString(text) }

// cleanArchive cleans and validates a whole archive, before anything is written.
func cleanArchive(archive *Archive) (err error) {
	for i := range archive.Sessions {
		if archive.Sessions[i], err = cleanSession(archive.Sessions[i]); err != nil {
			return fmt.Errorf("session %d of the file: %w", i+1, err)
		}
	}

	seen := map[string]int{}
	for i := range archive.Records {
		r := &archive.Records[i]
		if err := cleanArchived(r); err != nil {
			if r.File != nil {
				return fmt.Errorf("%s: %w", r.File.Path, err)
			}
			if r.ID == 0 {
				return fmt.Errorf("record %d of the file: %w", i+1, err)
			}
			return fmt.Errorf("%s #%d of the file: %w", r.Kind, r.ID, err)
		}
		if !IsUID(r.UID) {
			giveUIDByPosition(r, seen)
		}
	}

	// Notes go first, so that they can keep the ids by which they cite each other. A note with no id goes after the
	// other notes, so that it takes none of their ids.
	slices.SortStableFunc(archive.Records, func(a, b ArchivedRecord) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(cmp.Or(a.ID, math.MaxInt64), cmp.Or(b.ID, math.MaxInt64)))
	})
	return cleanLinks(archive.Links)
}

// cleanArchived cleans a record and its revisions, and fills in the fields that the file left out.
func cleanArchived(r *ArchivedRecord) (err error) {
	before := strings.TrimSpace(r.Title) + trimContent(r.Content)
	if r.Record, err = cleanRecord(r.Record); err != nil {
		return err
	}
	if err := cleanRevisions(r.Revisions); err != nil {
		return err
	}
	r.Record = maskSecrets(r.Record)
	r.wasCleaned = r.Title+r.Content != before

	if r.Kind == store.KindSummary {
		r.Type = store.SummaryType
		r.Title = cmp.Or(r.Title, summaryTitle(r.Project))
	}
	if project := store.AsStored(r.Project); r.File != nil && project != "" {
		r.Session = looseSession + "-" + project
	}
	r.Session = cmp.Or(r.Session, looseSession)
	r.Revision = max(r.Revision, 1)
	r.Duplicates = max(r.Duplicates, 1)
	return nil
}

func cleanRevisions(revisions []store.Revision) error {
	for i, r := range revisions {
		text, err := cleanRecord(store.Record{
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

func cleanLinks(links []store.NamedLink) error {
	for i := range links {
		if err := cleanLink(&links[i]); err != nil {
			return fmt.Errorf("link %d of the file: %w", i+1, err)
		}
	}
	return nil
}

func cleanLink(link *store.NamedLink) (err error) {
	link.Type = Clean(link.Type)
	link.Author = Clean(link.Author)
	if link.Properties, err = cleanProperties(link.Properties); err != nil {
		return err
	}
	return checkNames(link.Type, link.Author)
}
