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

	link := archived.Link
	link.Source = source.ID
	link.Target = target.ID
	link.CreatedAt = cmp.Or(link.CreatedAt, source.CreatedAt)
	existing, err := g.LinksOf(store.LinkFilter{Type: link.Type, NotOut: true, WithDeleted: true, Limit: -1}, target.ID)
	isSame := func(other store.Link) bool {
		sameTime := other.CreatedAt.Unix() == link.CreatedAt.Unix()
		return sameTime && other.Source == link.Source && !im.addedLinks[other.ID]
	}
	if err != nil || slices.ContainsFunc(existing, isSame) {
		return err
	}

	im.report.Links++
	if im.report.DryRun {
		return nil
	}
	err = im.PutLink(&link)
	im.addedLinks[link.ID] = true
	return err
}
