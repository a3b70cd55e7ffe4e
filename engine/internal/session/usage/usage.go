// Package usage sums the tokens and the cost of agents' sessions and of Mimir's own runs.
package usage

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/store"
)

// Ledger is the usage of one store.
type Ledger struct {
	Store *store.Store
	// Price returns what some tokens of a model cost by the user's prices, if those have the model.
	Price func(model string, tokens api.Tokens) (cost float64, isKnown bool)
	// IsFree reports whether one of Mimir's endpoints cannot have charged for a call.
	IsFree func(endpoint string) bool
	// ProjectOfRun returns the project of the folder in which a run was started.
	ProjectOfRun func(ctx context.Context, run int64) (string, error)
}

// line is a use whose cost has been worked out, if that can be done.
type line struct {
	store.SessionUse
	isPriced bool
}

// Report sums what a query names. Its project and its agent are as they are stored.
func (l *Ledger) Report(ctx context.Context, query api.UsageQuery) (api.UsageReport, error) {
	if query.By != "" && !slices.Contains(api.UsageGroupings(), query.By) {
		return api.UsageReport{}, op.Errorf(op.CodeInvalidParams,
			"usage is summed by day, project, agent, model or session, not by %.40q", query.By)
	}
	ofSessions, err := l.sessionLines(ctx, query.Since, "")
	if err != nil {
		return api.UsageReport{}, err
	}
	ofRuns, err := l.runLines(ctx, query, "")
	if err != nil {
		return api.UsageReport{}, err
	}

	report := api.UsageReport{By: query.By, Rows: []api.UsageRow{}}
	rows := map[string]*api.Used{}
	for _, used := range slices.Concat(ofSessions, ofRuns) {
		if !used.isIn(query) {
			continue
		}
		used.addTo(&report.Total)
		if query.By != "" {
			name := used.nameBy(query.By)
			rows[name] = cmp.Or(rows[name], &api.Used{})
			used.addTo(rows[name])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		report.Rows = append(report.Rows, api.UsageRow{Name: name, Used: *rows[name]})
	}
	if query.By != api.ByDay {
		slices.SortStableFunc(report.Rows, func(a, b api.UsageRow) int { return cmp.Compare(b.Sum(), a.Sum()) })
	}
	return report, nil
}

// OfSession sums all that one session used.
func (l *Ledger) OfSession(ctx context.Context, session string) (spent api.Used, _ error) {
	lines, err := l.sessionLines(ctx, time.Time{}, session)
	if err != nil {
		return spent, err
	}
	if stored, _ := l.Store.Session(ctx, session); stored.Run != "" { // a session that is not stored used nothing
		ofRun, runErr := l.runLines(ctx, api.UsageQuery{}, stored.Run)
		lines = append(lines, slices.DeleteFunc(ofRun, func(used line) bool { return used.Owner != session })...)
		err = runErr
	}
	for _, used := range lines {
		used.addTo(&spent)
	}
	return spent, err
}

func (u line) isIn(query api.UsageQuery) bool {
	isOfProject := query.Project == "" || store.AsStored(query.Project) == u.Project
	return isOfProject && (query.Agent == "" || query.Agent == u.Agent) && !u.At.Before(query.Since)
}

func (u line) nameBy(grouping api.UsageGrouping) string {
	switch grouping {
	case api.ByDay:
		return u.At.Local().Format(time.DateOnly)
	case api.ByProject:
		return cmp.Or(u.Project, store.NoProject)
	case api.ByAgent:
		return u.Agent
	case api.ByModel:
		return cmp.Or(u.Model, "(unknown)")
	default:
		return u.Owner
	}
}

func (u line) addTo(spent *api.Used) {
	spent.Add(u.Tokens)
	if !u.isPriced {
		spent.UnpricedTokens += u.Sum()
		return
	}
	spent.Cost = cmp.Or(spent.Cost, new(float64))
	*spent.Cost += u.Cost
}

// sessionLines prices the uses of sessions. What a host reports comes before the user's prices. A total that it reports
// for a session is spread over that session's replies by their tokens, so that each day gets its share. A fork's total
// includes what its origin used, and the share of that is left out.
func (l *Ledger) sessionLines(ctx context.Context, since time.Time, session string) (lines []line, _ error) {
	type sessionModel struct{ session, model string }
	uses, err := l.Store.SessionUses(ctx, since, session)
	totals := map[sessionModel]float64{}
	covered := map[sessionModel]int{}
	withOrigin := map[sessionModel]int{}
	for _, use := range uses {
		key := sessionModel{session: use.Owner, model: use.Model}
		if use.IsTotal {
			totals[key] = use.Cost
			withOrigin[key] = use.Sum()
		} else if use.IsInTotal {
			covered[key] += use.Sum()
		}
	}

	for _, use := range uses {
		key := sessionModel{session: use.Owner, model: use.Model}
		priced := line{SessionUse: use, isPriced: true}
		tokensInTotal := max(covered[key], withOrigin[key])
		switch {
		case use.IsTotal && tokensInTotal > 0:
			continue
		case use.IsInTotal && !use.IsTotal:
			priced.Cost = totals[key] * float64(use.Sum()) / float64(max(tokensInTotal, 1))
		case use.Cost == 0:
			priced.Cost, priced.isPriced = l.Price(use.Model, use.Tokens)
		}
		lines = append(lines, priced)
	}
	return lines, err
}

func (l *Ledger) runLines(ctx context.Context, query api.UsageQuery, run string) (lines []line, _ error) {
	uses, err := l.Store.RunUses(ctx, query.Since, run)
	if err != nil {
		return nil, err
	}
	for _, use := range uses {
		priced := line{SessionUse: store.SessionUse{Use: use.Use, Agent: cmp.Or(use.Host, api.OwnAgent)}, isPriced: true}
		priced.Owner = cmp.Or(use.Session, use.Owner)
		if use.Cost == 0 && (use.Host != "" || !l.IsFree(use.Endpoint)) {
			priced.Cost, priced.isPriced = l.Price(use.Model, use.Tokens)
		}
		if query.By == api.ByProject || query.Project != "" {
			if priced.Project, err = l.ProjectOfRun(ctx, use.Run); err != nil {
				return nil, err
			}
		}
		lines = append(lines, priced)
	}
	return lines, nil
}
