package workflow

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/agent"
	"mimir/engine/op"
	"mimir/engine/textual"
)

const (
	markdown = "text/markdown"
	// maxInlinedBytes is how much of each file's content is included in a list of files.
	maxInlinedBytes = 20_000
)

// deliverables returns an execution and its files.
// The files are built from the log on each read, so they never hold text that has been redacted.
func (s Services) deliverables(ctx context.Context, in executionReference) (execution, []api.Deliverable, error) {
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
	details := e.describe(t)
	fmt.Fprintf(&text, "# %s failed\n\n%s\n", t.ID, fenced("", details.Error))
	fmt.Fprintf(&text, "Attempts: %d. Tool calls: %d. Tokens: %d. Time: %d ms.\n",
		details.Attempts, details.ToolCalls, details.Tokens.Total, details.Duration)

	instructions := strings.Join([]string{t.Title, t.Role, t.Prompt + t.Script}, "\n\n")
	fmt.Fprintf(&text, "\n## Task\n\n%s", fenced("", strings.TrimSpace(instructions)))

	for _, part := range t.Parts {
		if part.Kind != api.PartStage || !part.Done {
			continue
		}
		body := part.Text
		if strings.HasPrefix(part.Key, agent.ReviewStage) {
			body = part.Note + "\n\n" + body
		}
		heading := strings.ToUpper(part.Name[:1]) + part.Name[1:]
		fmt.Fprintf(&text, "\n## %s\n\n%s", heading, fenced("", body))
	}
	return text.String()
}

// codeLog returns a Markdown log of the scripts that a run's agents ran, or nothing if they ran none.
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
		fmt.Fprintf(&text, "\n## %s: %s\n\n", task, api.RunCodeTool)
		fmt.Fprintf(&text, "%s, %s. Calls: %d. Time: %d ms. Tokens saved: %d",
			script.ID, script.Status, script.CallCount, script.TookMS, script.Saved())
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
		described[i] = deliverable{
			Name:      file.Name,
			Size:      len(file.Text),
			MediaType: markdown,
			URL:       "/api/execution-deliverable/" + api.ExecutionID(e.ID) + "/" + url.PathEscape(file.Name),
		}
		if withContent {
			described[i].Content = textual.ShortenMiddle(file.Text, maxInlinedBytes)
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

func (s Services) results(ctx context.Context, _ op.Origin, in executionReference) (results, error) {
	e, files, err := s.deliverables(ctx, in)
	totals := e.summary()
	out := results{
		ID:           totals.ID,
		Status:       totals.Status,
		TaskIDs:      []string{},
		Deliverables: describe(e, files, true),
		Total:        len(files),
	}
	out.Metadata.Start = totals.Start
	out.Metadata.End = totals.End
	out.Metadata.Duration = totals.Duration
	out.Metadata.Tasks = totals.Total
	for _, t := range e.tasks() {
		if t.ended() {
			out.TaskIDs = append(out.TaskIDs, e.describe(t).NodeID)
		}
	}
	return out, err
}

type fileReference struct {
	executionReference
	Name string `json:"filename"`
}

func (s Services) file(ctx context.Context, _ op.Origin, in fileReference) (op.File, error) {
	_, files, err := s.deliverables(ctx, in.executionReference)
	if err != nil {
		return op.File{}, err
	}
	for _, file := range files {
		if file.Name == in.Name {
			return op.File{Name: file.Name, MediaType: markdown + "; charset=utf-8", Body: []byte(file.Text)}, nil
		}
	}
	return op.File{}, op.Errorf(api.CodeRunNotFound, "%s has no deliverable %.100q", in.ID, in.Name)
}

// archive returns all of an execution's deliverables as a zip file.
func (s Services) archive(ctx context.Context, _ op.Origin, in executionReference) (op.File, error) {
	e, files, err := s.deliverables(ctx, in)
	if err != nil {
		return op.File{}, err
	}
	body, err := zipped(files, e.CreatedAt)
	return op.File{Name: api.ExecutionID(e.ID) + "-deliverables.zip", MediaType: "application/zip", Body: body}, err
}

func zipped(files []api.Deliverable, modified time.Time) ([]byte, error) {
	var body bytes.Buffer
	archive := zip.NewWriter(&body)
	for _, file := range files {
		entry, err := archive.CreateHeader(&zip.FileHeader{Name: file.Name, Method: zip.Deflate, Modified: modified})
		if err != nil {
			return nil, err
		}
		if _, err := entry.Write([]byte(file.Text)); err != nil {
			return nil, err
		}
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	return body.Bytes(), nil
}
