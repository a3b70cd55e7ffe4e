package format

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/ui/safe"
)

// LinkLabel says which way a link leads from a record, and to what.
func LinkLabel(from int64, l api.Linked) string {
	arrow := "→"
	if l.Source != from {
		arrow = "←"
	}
	label := fmt.Sprintf("%s %.40s  #%d %s", arrow, l.Type, l.To.ID, l.To.Title)
	if !l.DeletedAt.IsZero() {
		label += " (this link was deleted)"
	}
	return safe.VisibleLine(label)
}

// LockLabel says who has a lock and for how long, or nothing if nobody has.
func LockLabel(l api.Lock) string {
	switch {
	case l.Holder == "":
		return ""
	case l.Held():
		return fmt.Sprintf("%s, for %s more", l.Holder, Age(time.Until(l.ExpiresAt)))
	}
	return fmt.Sprintf("%s, expired %s ago", l.Holder, Age(time.Since(l.ExpiresAt)))
}

// RecordKind names a record's type, or its kind where it has none.
func RecordKind(r api.Record) string {
	if r.Kind != api.KindNote {
		return string(r.Kind)
	}
	return cmp.Or(r.Type, string(r.Kind))
}

// RecordFacts lists where a record is from, as labels with values that may be empty.
func RecordFacts(r api.Record) [][]string {
	if r.Kind == api.KindFile {
		return [][]string{{"File", r.Name}, {"Indexed", Moment(r.UpdatedAt)}}
	}
	var pinned, repeats, changed, deleted, node string
	if r.Properties != "" || r.Name != "" {
		node = api.NodeID(r)
	}
	if r.Pinned {
		pinned = "pinned"
	}
	if r.Duplicates > 1 {
		repeats = fmt.Sprintf("saved %d times", r.Duplicates)
	}
	saved := Moment(r.CreatedAt)
	by := Join("by "+cmp.Or(r.Author, "unknown"), r.Tool)
	if r.Revision > 1 {
		changed = Join(Moment(r.UpdatedAt), by, fmt.Sprint("revision ", r.Revision))
	} else {
		saved = Join(saved, by)
	}
	if !r.Live() {
		deleted = Moment(r.DeletedAt)
	}
	return [][]string{
		{"Type", Join(RecordKind(r), r.Topic, pinned)},
		{"Node", node},
		{"Project", Join(r.Project, "scope "+r.Scope)},
		{"Session", r.Session},
		{"Saved", Join(saved, repeats)},
		{"Changed", changed},
		{"Deleted", deleted},
		{"Superseded", If(r.SupersededBy != 0, fmt.Sprintf("by #%d", r.SupersededBy))},
	}
}

// Properties lists the names and values of the properties that are not blank.
func Properties(p api.Properties) (rows [][]string) {
	members := api.PropertyMap(p)
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if members[name] != "" {
			rows = append(rows, []string{name, jsonval.Text(members[name])})
		}
	}
	return rows
}

// RevisionLabel says when an earlier text was written, and by whom.
func RevisionLabel(r api.Revision) string {
	return Join(fmt.Sprint("revision ", r.Number), Moment(r.WrittenAt), "by "+cmp.Or(r.Author, "unknown"))
}

// HitsElsewhere points to the projects that have hits, in a sentence that follows another.
func HitsElsewhere(found api.Found) string {
	if len(found.Elsewhere) == 0 {
		return ""
	}
	return " Other projects have some: " + safe.Line(strings.Join(found.Elsewhere, ", ")) + "."
}

// FirstPlaces names the first few places, and counts the rest.
func FirstPlaces(places []string) string {
	const named = 4
	if len(places) <= named {
		return cmp.Or(safe.Line(strings.Join(places, ", ")), "nowhere")
	}
	return fmt.Sprintf("%s and %d more", FirstPlaces(places[:named]), len(places)-named)
}

// RedactionLimits says what a redaction does not reach.
func RedactionLimits(found api.Copies) string {
	outside := bulleted("Out of Mimir's reach, and so up to you:", found.OutOfReach)
	if len(found.Stuck) == 0 {
		return outside
	}
	return bulleted("It cannot be erased from:", found.Stuck) + "\n\n" + outside
}

func bulleted(heading string, items []string) string {
	lines := []string{heading}
	for _, item := range items {
		lines = append(lines, "  - "+safe.Line(item))
	}
	return strings.Join(lines, "\n")
}

// ImportReport says what an import did, or would do.
func ImportReport(r api.Imported) string {
	verb := "Imported"
	if r.DryRun {
		verb = "This would import"
	}
	headline := fmt.Sprintf("%s %s, %s and %s.",
		verb, Count(r.Notes, "note"), Count(r.Prompts, "prompt"), Count(r.Sessions, "session"))
	if r.Notes+r.Deleted+r.Prompts+r.Summaries+r.Sessions+r.Updated+r.Links == 0 {
		headline = "There is nothing new to import."
	}

	lines := []string{headline}
	add := func(count int, what string) {
		if count > 0 {
			lines = append(lines, fmt.Sprintf("%6d  %s", count, what))
		}
	}
	add(r.Summaries, "session summaries")
	add(r.Deleted, "deleted notes, which can be restored")
	add(r.Updated, "newer revisions of notes that were here")
	add(r.Known, "already here")
	add(r.Purged, "redacted here, and left out")
	add(r.Ambiguous, "left out, since they may be notes or prompts that you redacted; "+
		"to import them, give each an id and a created_at")
	add(r.Cleaned, "cleaned of a private span, a secret or a broken character")
	add(r.Links, "links")
	add(r.Unlinked, "links left out, since one of their ends is not here")
	add(r.Renumbered, "under a new id, since theirs was in use")
	add(r.Skipped, "files left out: empty, only an index, or a symbolic link")
	add(r.Relations, "relations between notes, which Mimir leaves behind")
	return strings.Join(lines, "\n")
}
