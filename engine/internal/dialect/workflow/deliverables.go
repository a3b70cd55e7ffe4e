package workflow

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"mimir/engine/api"
	"mimir/engine/internal/agent"
	"mimir/engine/op"
	"mimir/engine/textual"
)

const (
	markdown = "text/markdown"
	// inlined is how much of each file comes with a list of them.
	inlined = 20_000
)

// deliverables are made from the log on each read, so a redaction reaches them.
func (s Services) deliverables(ctx context.Context, in reference) (execution, []api.Deliverable, error) {
	e, err := s.find(ctx, in, 0)
	if err != nil {
		return e, nil, err
	}
	files := []api.Deliverable{}
	for _, t := range e.tasks() {
		switch t.Status {
		case api.StepCompleted:
			files = append(files, api.Deliverable{Name: t.ID + "-output.md", Text: t.output() + "\n"})
		case api.StepFailed:
			files = append(files, api.Deliverable{Name: t.ID + "-FAILURE-REPORT.md", Text: e.failureReport(t)})
		}
	}
	log, err := s.codeLog(ctx, e.ID)
	if log != "" {
		files = append(files, api.Deliverable{Name: "code-mode-log.md", Text: log})
	}
	return e, files, err
}

func fenced(language, text string) string {
	return textual.Fenced(language, strings.TrimRight(text, "\n")) + "\n"
}

func (e execution) failureReport(t task) string {
	var text strings.Builder
	d := e.describe(t)
	fmt.Fprintf(&text, "# %s failed\n\n%s\nAttempts: %d. Tool calls: %d. Tokens: %d. Time: %d ms.\n", t.ID, fenced("", d.Error), d.Attempts, d.ToolCalls, d.Tokens.Total, d.Duration)
	fmt.Fprintf(&text, "\n## Task\n\n%s", fenced("", strings.TrimSpace(strings.Join([]string{t.Title, t.Role, t.Prompt + t.Script}, "\n\n"))))
	for _, p := range t.Parts {
		if p.Kind == api.PartStage && p.Done {
			said := p.Text
			if strings.HasPrefix(p.Key, agent.ReviewStage) {
				said = p.Note + "\n\n" + said
			}
			fmt.Fprintf(&text, "\n## %s%s\n\n%s", strings.ToUpper(p.Name[:1]), p.Name[1:], fenced("", said))
		}
	}
	return text.String()
}

func (s Services) codeLog(ctx context.Context, runID string) (string, error) {
	scripts, err := s.Store.ScriptsOfRun(ctx, runID)
	if len(scripts) == 0 {
		return "", err
	}
	var text strings.Builder
	text.WriteString("# Code mode\n\nTokens saved are estimates, from the size of each script's calls and results.\n")
	for _, script := range scripts {
		var trace api.ScriptTrace
		err = errors.Join(err, s.Store.ScriptTrace(ctx, script.Number, &trace))
		task, _, _ := strings.Cut(script.Step, "#")
		fmt.Fprintf(&text, "\n## %s: %s\n\n%s, %s. Calls: %d. Time: %d ms. Tokens saved: %d", task, api.RunCodeTool, script.ID, script.Status, script.CallCount, script.TookMS, script.Saved())
		if script.DirectTokens > 0 {
			fmt.Fprintf(&text, " (%d%%)", 100*script.Saved()/script.DirectTokens)
		}
		fmt.Fprintf(&text, ".\n\n%s\n%s", fenced("ts", script.Source), fenced("json", string(trace.Value)+trace.Message))
	}
	return text.String(), err
}

type deliverable struct {
	Name      string `json:"filename"`
	Size      int    `json:"size"`
	MediaType string `json:"mimeType"`
	URL       string `json:"downloadUrl"`
	Content   string `json:"content,omitempty"`
}

func describe(e execution, files []api.Deliverable, withContent bool) []deliverable {
	described := make([]deliverable, len(files))
	for i, file := range files {
		described[i] = deliverable{Name: file.Name, Size: len(file.Text), MediaType: markdown, URL: "/api/execution-deliverable/" + api.ExecutionID(e.ID) + "/" + url.PathEscape(file.Name)}
		if withContent {
			described[i].Content = textual.ShortenMiddle(file.Text, inlined)
		}
	}
	return described
}

type results struct {
	ID           string        `json:"executionId"`
	Status       string        `json:"status"`
	TaskIDs      []string      `json:"taskExecutionIds"`
	Deliverables []deliverable `json:"deliverables"`
	Total        int           `json:"totalDeliverables"`
	Metadata     struct {
		Start    *int64 `json:"startTime"`
		End      *int64 `json:"endTime"`
		Duration int64  `json:"duration"`
		Tasks    int    `json:"totalTasks"`
	} `json:"metadata"`
}

func (s Services) results(ctx context.Context, _ op.Origin, in reference) (results, error) {
	e, files, err := s.deliverables(ctx, in)
	sum := e.summary()
	r := results{ID: sum.ID, Status: sum.Status, TaskIDs: []string{}, Deliverables: describe(e, files, true), Total: len(files)}
	r.Metadata.Start, r.Metadata.End, r.Metadata.Duration, r.Metadata.Tasks = sum.Start, sum.End, sum.Duration, sum.Total
	for _, t := range e.tasks() {
		if t.ended() {
			r.TaskIDs = append(r.TaskIDs, e.describe(t).NodeID)
		}
	}
	return r, err
}

type fileReference struct {
	reference
	Name string `json:"filename"`
}

func (s Services) file(ctx context.Context, _ op.Origin, in fileReference) (op.File, error) {
	_, files, err := s.deliverables(ctx, in.reference)
	for _, file := range files {
		if file.Name == in.Name {
			return op.File{Name: file.Name, MediaType: markdown + "; charset=utf-8", Body: []byte(file.Text)}, err
		}
	}
	if err == nil {
		err = op.Errorf(api.CodeRunNotFound, "%s has no deliverable %.100q", in.ID, in.Name)
	}
	return op.File{}, err
}

func (s Services) archive(ctx context.Context, _ op.Origin, in reference) (op.File, error) {
	e, files, err := s.deliverables(ctx, in)
	var body bytes.Buffer
	archive := zip.NewWriter(&body)
	for _, file := range files {
		entry, failed := archive.CreateHeader(&zip.FileHeader{Name: file.Name, Method: zip.Deflate, Modified: e.CreatedAt})
		if failed == nil {
			_, failed = entry.Write([]byte(file.Text))
		}
		err = errors.Join(err, failed)
	}
	err = errors.Join(err, archive.Close())
	return op.File{Name: api.ExecutionID(e.ID) + "-deliverables.zip", MediaType: "application/zip", Body: body.Bytes()}, err
}
