package memory

import (
	"cmp"
	"slices"

	"mimir/store"
)

// addLink knows a link that is here, even a deleted one, by its ends, its type and its time.
func (im *importer) addLink(archived store.NamedLink) error {
	g := Graph{im.ctx, im.View}
	source, hasSource, err := g.Find(archived.From)
	if err != nil {
		return err
	}
	target, hasTarget, err := g.Find(archived.To)
	switch {
	case err != nil:
		return err
	case !hasSource && !im.rehearsed[archived.From] || !hasTarget && !im.rehearsed[archived.To]:
		im.report.Unlinked++
		return nil
	}
	link := archived.Link
	link.Source = source.ID
	link.Target = target.ID
	link.CreatedAt = cmp.Or(link.CreatedAt, source.CreatedAt)
	here, err := g.LinksOf(store.LinkFilter{Type: link.Type, NotOut: true, WithDeleted: true, Limit: -1}, target.ID)
	isSame := func(other store.Link) bool {
		sameTime := other.CreatedAt.Unix() == link.CreatedAt.Unix()
		return sameTime && other.Source == link.Source && !im.addedLinks[other.ID]
	}
	if err != nil || slices.ContainsFunc(here, isSame) {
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
