package model

import (
	"context"
	"errors"
	"fmt"

	ollama "github.com/ollama/ollama/api"

	"mimir/engine/api"
	"mimir/engine/op"
)

// Pull starts to download a model through Ollama. Status shows how it goes.
func (e *Endpoint) Pull(ctx context.Context, name string) error {
	p, err := e.provider(ctx)
	if err != nil {
		return e.explain(err, name)
	}
	if p != e.ollama {
		return op.Errorf(op.CodeInvalidParams, "%s is not Ollama, so Mimir cannot pull a model into it", e.displayURL)
	}

	var running *api.Pull
	e.update(func(s *api.Endpoint) {
		if s.Pull != nil && !s.Pull.Done {
			running = s.Pull
			return
		}
		s.Pull = &api.Pull{Model: name, Stage: "starting"}
	})
	switch {
	case running == nil:
		e.pulls.Go(func() { e.download(name) })
	case running.Model != name:
		return op.Errorf(op.CodeInvalidParams, "%s is still being pulled; wait for it", running.Model)
	}
	return nil
}

func (e *Endpoint) download(name string) {
	pull := api.Pull{Model: name}
	err := e.ollama.client.Pull(e.background, &ollama.PullRequest{Model: name}, func(p ollama.ProgressResponse) error {
		pull.Stage = p.Status
		// The weights are the largest layer, and the small ones after it would reset the bar.
		if p.Total >= pull.Total {
			pull.Completed = p.Completed
			pull.Total = p.Total
		}
		e.publishPull(pull)
		return nil
	})
	if err == nil && pull.Stage != "success" {
		err = errors.New("the download ended early")
	}
	if err != nil {
		pull.Error = fmt.Sprintf("cannot pull %s: %v", name, e.explain(err, ""))
	}
	_, _ = e.Models(e.background) // it records its own outcome in the status
	pull.Done = true
	e.publishPull(pull)
}

func (e *Endpoint) publishPull(pull api.Pull) {
	e.update(func(s *api.Endpoint) { s.Pull = &pull })
}
