package sessions

import (
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"mimir/engine/api"
	"mimir/ui/widget"
)

// While there is a question, the list has the sessions that answer it in place of the board.

const maxHits = 50

// Search asks for a question, and searches history after each key.
func (p *Pane) Search() tea.Cmd {
	p.list.Zoomed = false
	filter := p.shell.OpenFilter(p.question, p.setQuestion)
	filter.SetPrompt("search history: ", "words, project:X, agent:X or file:X")
	filter.Move = p.list.MoveBy
	return nil
}

func (p *Pane) isSearching() bool { return strings.TrimSpace(p.question) != "" }

func (p *Pane) setQuestion(question string) tea.Cmd {
	if question == p.question {
		return nil
	}
	p.question = question
	p.tab = conversationTab
	p.list.ApplyFilter("")
	if p.isSearching() {
		return p.readHits(true)
	}
	p.list.Err = nil
	p.list.SetItems(entriesOf(p.all))
	return p.readDetail()
}

// queryOf takes the filters out of a question.
func queryOf(question string) api.HistoryQuery {
	query := api.HistoryQuery{Limit: maxHits, WithSessions: true}
	filters := map[string]*string{"project": &query.Project, "agent": &query.Agent, "file": &query.File}
	var words []string
	for word := range strings.FieldsSeq(question) {
		if name, value, hasColon := strings.Cut(word, ":"); hasColon && filters[name] != nil {
			*filters[name] = value
		} else {
			words = append(words, word)
		}
	}
	query.Question = strings.Join(words, " ")
	return query
}

// readHits puts the cursor on the best hit of a new question, and otherwise leaves it on its session.
func (p *Pane) readHits(isNew bool) tea.Cmd {
	question := p.question
	query := queryOf(question)
	show := func(found api.HistoryFound, err error) tea.Cmd {
		if question != p.question {
			return nil
		}
		return p.showHits(found, err, isNew)
	}
	if query.Question == "" && query.File == "" {
		return show(api.HistoryFound{}, nil)
	}
	return widget.Read(p.shell, &p.readers.hits, api.SearchHistory, query, show)
}

func (p *Pane) showHits(found api.HistoryFound, err error, isNew bool) tea.Cmd {
	var entries []entry
	for i, session := range found.Sessions {
		entries = append(entries, entry{session: session, hit: found.Hits[i]})
	}
	p.list.Err = err
	p.list.SetItems(entries)
	if isNew {
		p.list.Jump(func(entry) bool { return true })
	}
	return p.readDetail()
}

// updateHits gives the hits that are also on the board their latest activity.
func (p *Pane) updateHits() {
	hits := slices.Clone(p.list.All())
	for i, e := range hits {
		if at := slices.IndexFunc(p.all.Sessions, func(s api.Session) bool { return s.ID == e.session.ID }); at >= 0 {
			hits[i].session = p.all.Sessions[at]
		}
	}
	p.list.SetItems(hits)
}
