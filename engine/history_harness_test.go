package engine_test

import (
	"os"
	"strings"

	"mimir/engine/api"
)

// withHome gives the operator a home folder of its own, in which agents keep their transcripts.
func (m *mimir) withHome() (home string) {
	home = m.TempDir()
	m.origin.Environment = []string{"HOME=" + home}
	return home
}

func (m *mimir) must(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m *mimir) contentOf(path string) string {
	m.Helper()
	content, err := os.ReadFile(path)
	m.must(err)
	return string(content)
}

func (m *mimir) importHistory() api.HistoryImported {
	m.Helper()
	return call(m, api.ImportHistory, api.HistoryImport{})
}

// conversationOf returns a line for each event of a session.
func (m *mimir) conversationOf(session string) string {
	m.Helper()
	var lines []string
	for _, event := range call(m, api.GetConversation, api.ConversationQuery{ID: session}).Events {
		lines = append(lines, strings.TrimSpace(string(event.Kind)+" "+event.Text))
	}
	return strings.Join(lines, "\n")
}

// sessionsFound returns the ids of the sessions that a search finds, the best first, with spaces between them.
func (m *mimir) sessionsFound(query api.HistoryQuery) string {
	m.Helper()
	var ids []string
	for _, hit := range call(m, api.SearchHistory, query).Hits {
		ids = append(ids, hit.Session)
	}
	return strings.Join(ids, " ")
}
