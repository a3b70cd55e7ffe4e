package engine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"mimir/engine"
	"mimir/engine/api"
	"mimir/engine/transcripttest"
)

func describeUsed(used api.Used) string {
	if used.Cost == nil {
		return fmt.Sprint(used.Sum(), " unknown")
	}
	return fmt.Sprintf("%d $%.4f and %d unpriced", used.Sum(), *used.Cost, used.UnpricedTokens)
}

func (m *mimir) usageBy(query api.UsageQuery) string {
	var rows []string
	for _, row := range call(m, api.GetUsage, query).Rows {
		rows = append(rows, row.Name+" "+describeUsed(row.Used))
	}
	return strings.Join(rows, "; ")
}

func TestAReplyIsCountedOnceAndAnUnknownCostIsNotZero(t *testing.T) {
	m := open(t, obedient)
	home := m.withHome()
	s := transcripttest.New(t, home, "s1", "/gone/shop", inMarch)
	lines := s.Asks("One").Replies("Two").Unsaved()
	transcripttest.Append(t, s.Path, lines+strings.ReplaceAll(lines, `"uuid":"`, `"uuid":"next-block-`))
	fork := strings.ReplaceAll(lines, `"sessionId":"s1"`, `"sessionId":"fork"`)
	transcripttest.Append(t, strings.Replace(s.Path, "s1.jsonl", "fork.jsonl", 1), fork)
	transcripttest.New(t, home, "s2", "/gone/blog", inMarch.AddDate(0, 0, 2)).Replies("A").Replies("B").Save()
	m.importHistory()
	wantEqual(t, "by project", m.usageBy(api.UsageQuery{By: api.ByProject}), "blog 2200 unknown; shop 1100 unknown")

	m.config.Prices = engine.Prices{"opus": {Input: 5, Output: 25}}
	m.restart()
	wantEqual(t, "by model", m.usageBy(api.UsageQuery{By: api.ByModel}), "opus 3300 $0.0225 and 0 unpriced")
	day := inMarch.AddDate(0, 0, 2).Local().Format(time.DateOnly)
	wantEqual(t, "by day", m.usageBy(api.UsageQuery{By: api.ByDay, Since: inMarch.AddDate(0, 0, 1)}),
		day+" 2200 $0.0150 and 0 unpriced")
}

func TestACostThatAnAgentReportsComesBeforePricesAndCoversOnlyWhatWentBefore(t *testing.T) {
	m := open(t, obedient)
	s := transcripttest.New(t, m.withHome(), "s1", "/gone/shop", inMarch).Replies("One").Replies("Two").Save()
	const total = `{"type":"cost-state","sessionId":"s1","modelUsage":{"opus[1m]":{"costUSD":%v}}}` + "\n"
	transcripttest.Append(t, s.Path, fmt.Sprintf(total+total, 0.25, 0.5))
	s.Replies("Three").Save()
	m.importHistory()
	wantEqual(t, "with no prices", m.usageBy(api.UsageQuery{By: api.BySession}), "s1 3300 $0.5000 and 1100 unpriced")

	m.config.Prices = engine.Prices{"*": {Input: 5, Output: 25}}
	m.restart()
	used := call(m, api.GetSession, api.Ref{ID: "s1"}).Usage
	wantEqual(t, "with prices", describeUsed(used), "3300 $0.5075 and 0 unpriced")
}

func TestAForkCostsOnlyWhatItAddedToItsOrigin(t *testing.T) {
	const total = `{"type":"cost-state","sessionId":%q,` +
		`"modelUsage":{"opus":{"inputTokens":%d,"outputTokens":%d,"costUSD":%v}}}` + "\n"
	m := open(t, obedient)
	home := m.withHome()
	origin := transcripttest.New(t, home, "s1", "/gone/shop", inMarch).Replies("One").Replies("Two")
	lines := origin.Unsaved()
	fork := transcripttest.New(t, home, "fork", "/gone/shop", inMarch.Add(time.Hour)).Replies("Three")
	copied := strings.ReplaceAll(lines, `"sessionId":"s1"`, `"sessionId":"fork","requestSessionId":"s1"`)
	transcripttest.Append(t, fork.Path, copied+fork.Unsaved()+fmt.Sprintf(total, "fork", 3000, 300, 0.75))
	m.importHistory() // the fork is read first, as when its origin was resumed afterwards
	transcripttest.Append(t, origin.Path, lines+fmt.Sprintf(total, "s1", 2000, 200, 0.5))
	m.importHistory()
	wantEqual(t, "by session", m.usageBy(api.UsageQuery{By: api.BySession}),
		"s1 2200 $0.5000 and 0 unpriced; fork 1100 $0.2500 and 0 unpriced")
}

func TestARunIsFreeOnlyOnAServerThatHasNoKey(t *testing.T) {
	m := open(t, obedient)
	m.mustTool("graph_create", `{"spec":%s}`, spec("a", `{"id":"a","type":"llm","prompt":"say hi"}`))
	m.mustTool("graph_execute", `{"graph_id":"g"}`)
	tokens := call(m, api.GetUsage, api.UsageQuery{}).Total.Sum()
	wantAtLeast(t, "tokens", tokens, 1)
	wantEqual(t, "with no key", m.usageBy(api.UsageQuery{By: api.ByAgent}),
		fmt.Sprintf("mimir %d $0.0000 and 0 unpriced", tokens))

	m.config.Model.APIKey = "dummy"
	m.restart()
	wantEqual(t, "with a key", m.usageBy(api.UsageQuery{By: api.ByAgent}), fmt.Sprintf("mimir %d unknown", tokens))
}
