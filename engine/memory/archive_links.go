package memory

import (
	"cmp"
	"context"
	"slices"

	"mimir/store"
)

// ArchivedLink names each end of a link by its uid, or by its path if it is a file.
type ArchivedLink struct {
	store.Link
	From, To string
}

func (m *Memory) exportLinks(ctx context.Context, ends map[int64]string) (links []ArchivedLink, _ error) {
	for link, err := range m.store.EveryLink(ctx) {
		if err != nil {
			return nil, err
		}
		if from, to := ends[link.Source], ends[link.Target]; link.DeletedAt.IsZero() && from != "" && to != "" {
			links = append(links, ArchivedLink{link, from, to})
		}
	}
	return links, nil
}

// addLink knows a link that is here, even a deleted one, by its ends, its type and its time.
func (im *importer) addLink(archived ArchivedLink) error {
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
		return !im.addedLinks[other.ID] && other.Source == link.Source && other.CreatedAt.Unix() == link.CreatedAt.Unix()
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
