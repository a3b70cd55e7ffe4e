package memory

import (
	"cmp"
	"slices"

	"mimir/store"
)

// addLink adds a link unless the store has it, even deleted. A link is recognised by its ends, its type and its time.
func (im *importer) addLink(archived store.NamedLink) error {
	g := im.graph()
	source, hasSource, err := g.Find(archived.From)
	if err != nil {
		return err
	}
	target, hasTarget, err := g.Find(archived.To)
	if err != nil {
		return err
	}
	sourceMissing := !hasSource && !im.dryRunAdded[archived.From]
	targetMissing := !hasTarget && !im.dryRunAdded[archived.To]
	if sourceMissing || targetMissing {
		im.report.Unlinked++
		return nil
	}

	link := linkBetween(source, target, archived.Link)
	link.Type = im.filter.WithoutRedacted(link.Type)
	twins, err := g.twinsOf(link)
	wasHere := func(twin store.Link) bool { return !im.addedLinks[twin.ID] }
	if err != nil || slices.ContainsFunc(twins, wasHere) {
		return err
	}

	if link.Type == store.SupersededBy && link.DeletedAt.IsZero() && !im.report.DryRun {
		if holds, err := im.admitSuccession(link); err != nil || !holds {
			return err
		}
	}

	im.report.Links++
	if im.report.DryRun {
		return nil
	}
	err = im.PutLink(&link)
	im.addedLinks[link.ID] = true
	return err
}

// linkBetween gives an archived link its ends in this store. A link with no time is as old as its source.
func linkBetween(source, target store.Record, link store.Link) store.Link {
	link.Source = source.ID
	link.Target = target.ID
	link.CreatedAt = cmp.Or(link.CreatedAt, source.CreatedAt)
	return link
}

// twinsOf returns the links, even deleted, that have a link's ends, type and time.
func (g Graph) twinsOf(link store.Link) ([]store.Link, error) {
	existing, err := g.LinksOf(store.LinkFilter{Type: link.Type, NotOut: true, WithDeleted: true, Limit: -1}, link.Target)
	differs := func(other store.Link) bool {
		return other.Source != link.Source || other.CreatedAt.Unix() != link.CreatedAt.Unix()
	}
	return slices.DeleteFunc(existing, differs), err
}
