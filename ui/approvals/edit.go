package approvals

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/jsonval"
	"mimir/ui/safe"
	"mimir/ui/widget"
)

// The limits of a value that is edited as a form.
const (
	maxFormFields = 24
	maxFieldBytes = 2000
)

// edit opens a flat value as a form, and any other in the user's editor.
func (p *Pane) edit(a api.Approval) tea.Cmd {
	members := flatMembers(a)
	if members == nil || p.drafts[a.ID] != "" {
		return p.editInEditor(a)
	}
	s := p.shell
	s.Ask("Edit "+p.nameOf([]api.Approval{a}), "Loading…") // which takes the keys meanwhile
	loading := s.Dialog
	return widget.Do(s, api.ListChoices, api.Ref{ID: a.ID}, func(choices api.Choices, err error) tea.Cmd {
		if s.Dialog != loading { // the user has closed it
			return nil
		}
		s.Dialog = nil
		_, isText := members[""].(string)
		switch {
		case err != nil:
			s.Report("", err)
		case isText && choices.ByMember[""] == nil:
			return p.editInEditor(a)
		default:
			p.openForm(a, members, choices)
		}
		return nil
	})
}

// flatMembers returns the members of a value that a form can show exactly. A value that is no object is one member with
// no name.
func flatMembers(a api.Approval) map[string]any {
	if a.Kind() != api.KindGate && !graph.IsOutsideTool(askOf(a).Tool) {
		return nil
	}
	value, _ := jsonval.Decode(a.Value) // the store holds only JSON
	members, isObject := value.(map[string]any)
	if !isObject {
		members = map[string]any{"": value}
	}
	_, hasNameless := members[""]
	if len(members) == 0 || len(members) > maxFormFields || isObject && hasNameless {
		return nil
	}
	for _, member := range members {
		switch member := member.(type) {
		case map[string]any, []any:
			return nil
		case string:
			if len(member) > maxFieldBytes || safe.Visible(member) != member || strings.Contains(member, "\r") {
				return nil
			}
		}
	}
	return members
}

func (p *Pane) openForm(a api.Approval, members map[string]any, choices api.Choices) {
	names := slices.Sorted(maps.Keys(members))
	// A member with choices is the likeliest to be corrected.
	slices.SortStableFunc(names, func(a, b string) int {
		return min(len(choices.ByMember[b]), 1) - min(len(choices.ByMember[a]), 1)
	})
	form := &widget.Form{Title: "Edit " + p.nameOf([]api.Approval{a}), Verb: "approve with these values"}
	form.About = p.lineOf(a).Asked
	for _, name := range names {
		form.Fields = append(form.Fields, fieldFor(name, members[name], choices.ByMember[name]))
	}

	form.Submit = func(done func(error)) tea.Cmd {
		edited := maps.Clone(members)
		for i, name := range names {
			value, err := valueOf(form.Fields[i], members[name], choices.ByMember[name])
			if err != nil {
				done(err)
				return nil
			}
			edited[name] = value
		}
		decision := api.Decision{Approve: true}
		if whole, isWhole := edited[""]; isWhole && !jsonval.Equal(whole, members[""]) {
			decision.Edited = new(jsonval.Text(whole))
		} else if !jsonval.Equal(edited, members) {
			decision.Edited = new(jsonval.Text(edited))
		}
		return p.submit([]api.Approval{a}, decision, "approved", done)
	}
	p.shell.Open(form)
}

func fieldFor(name string, value any, choices []jsonval.Value) *widget.Field {
	const shortText = 60
	field := &widget.Field{Label: cmp.Or(safe.VisibleLine(name), "Value"), Text: jsonval.Text(value), Lines: 1}
	for i, choice := range choices {
		field.Choices = append(field.Choices, safe.VisibleLine(jsonval.Text(choice.Any)))
		if jsonval.Equal(choice.Any, value) {
			field.Chosen = i
		}
	}
	if flag, isFlag := value.(bool); isFlag {
		field.Lines = 0
		field.On = flag
	} else if len(field.Text) > shortText || strings.Contains(field.Text, "\n") {
		field.Lines = 3
	}
	return field
}

// valueOf returns what a field holds, with the type that its value had.
func valueOf(field *widget.Field, original any, choices []jsonval.Value) (any, error) {
	if choices != nil {
		return choices[field.Chosen].Any, nil
	}
	if _, isFlag := original.(bool); isFlag {
		return field.On, nil
	}
	if !field.Changed {
		return original, nil
	}
	if _, isText := original.(string); isText {
		return field.Text, nil
	}
	typed, err := jsonval.Decode([]byte(field.Text))
	_, isNumber := typed.(json.Number)
	switch {
	case original == nil && err != nil:
		return field.Text, nil //nolint:nilerr // what is not JSON is a text
	case original != nil && (err != nil || !isNumber):
		return nil, fmt.Errorf("%s must be a number, such as 0.5", field.Label)
	}
	return typed, nil
}

// editInEditor opens the value in the user's editor. Leaving the editor approves
// nothing: the result is shown and confirmed first.
func (p *Pane) editInEditor(a api.Approval) tea.Cmd {
	pattern := "mimir-*.json"
	if strings.HasPrefix(string(a.Value), `"`) {
		pattern = "mimir-*.md"
	}
	return p.shell.Edit(pattern, cmp.Or(p.drafts[a.ID], api.Display(a.Value)), func(edited string) tea.Cmd {
		p.confirmEdit(a, edited)
		return nil
	})
}

func (p *Pane) confirmEdit(a api.Approval, edited string) {
	p.drafts[a.ID] = edited
	name := p.nameOf([]api.Approval{a})
	title := "Approve " + name + " with this value?"
	if strings.TrimSpace(edited) == strings.TrimSpace(api.Display(a.Value)) {
		title = "Nothing was changed. Approve " + name + " as it is?"
	}
	approve := widget.Bind("y", "approve", func() tea.Cmd { return p.approveEdited(a, name, edited) })
	p.shell.Ask(title, safe.Visible(strings.TrimRight(edited, "\n")), approve, p.editAgainKey(a))
}

func (p *Pane) approveEdited(a api.Approval, name, edited string) tea.Cmd {
	decision := api.Decision{ID: a.ID, Approve: true, Edited: &edited}
	return widget.Do(p.shell, api.Decide, decision, func(_ api.Approval, err error) tea.Cmd {
		if err != nil {
			p.shell.Ask("Not approved", safe.Text(err.Error()), p.editAgainKey(a))
			return nil
		}
		delete(p.drafts, a.ID)
		p.shell.Report("approved "+name, nil)
		return nil
	})
}

func (p *Pane) editAgainKey(a api.Approval) widget.Key {
	return widget.Bind("e", "edit again", func() tea.Cmd { return p.editInEditor(a) })
}
