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
		return op.Errorf(op.CodeInvalidParams, "%s is not Ollama, so Mimir cannot pull a model into it", e.shown)
	}
	var busy *api.Pull
	e.update(func(s *api.Endpoint) {
		if busy = s.Pull; busy == nil || busy.Done {
			s.Pull, busy = &api.Pull{Model: name, Stage: "starting"}, nil
		}
	})
	switch {
	case busy == nil:
		e.pulls.Go(func() { e.download(name) })
	case busy.Model != name:
		return op.Errorf(op.CodeInvalidParams, "%s is still being pulled; wait for it", busy.Model)
	}
	return nil
}

func (e *Endpoint) download(name string) {
	pull := api.Pull{Model: name}
	publish := func() { e.update(func(s *api.Endpoint) { s.Pull = new(pull) }) }
	err := e.ollama.client.Pull(e.background, &ollama.PullRequest{Model: name}, func(p ollama.ProgressResponse) error {
		// The weights are the largest layer, and the small ones after it would reset the bar.
		if pull.Stage = p.Status; p.Total >= pull.Total {
			pull.Completed, pull.Total = p.Completed, p.Total
		}
		publish()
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
	publish()
}
