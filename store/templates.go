package store

import "context"

// Template is a graph that the operator promoted.
type Template struct {
	Name        string
	Description string
	Spec        Spec
	Revoked     bool
}

// PutTemplate stores a template, in place of any of its name.
func (t *Tx) PutTemplate(template Template) error {
	spec, err := t.putSpec(template.Spec)
	if err != nil {
		return err
	}
	_, err = t.exec(`DELETE FROM payloads WHERE id = (SELECT description FROM templates WHERE name = ?)`, template.Name)
	if err != nil {
		return err
	}
	description, err := t.putPayload(NewText([]byte(template.Description)))
	if err != nil {
		return err
	}
	_, err = t.exec(`INSERT OR REPLACE INTO templates (name, spec, description, revoked) VALUES (?, ?, ?, ?)`,
		template.Name, spec, description, template.Revoked)
	return err
}

// Templates lists the promoted graphs by name, the revoked ones too.
func (s *Store) Templates(ctx context.Context) ([]Template, error) {
	columns := func(t *Template) []any {
		return append([]any{&t.Name, (*nullableText)(&t.Description), &t.Revoked}, specColumns(&t.Spec)...)
	}
	return queryAll(ctx, s, columns, `
		SELECT t.name, description.body, t.revoked, s.version, s.shape, spec.body
		FROM templates t
		JOIN specs s ON s.id = t.spec
		JOIN payloads spec ON spec.id = s.payload
		LEFT JOIN payloads description ON description.id = t.description
		ORDER BY t.name`)
}
