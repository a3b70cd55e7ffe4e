package script

import (
	"context"

	"mimir/engine/op"
)

// Check returns what would stop a script before its first line, without running it.
func (r *Runner) Check(ctx context.Context, asked Request) error {
	request, err := r.requestOf(ctx, op.Origin{}, asked)
	if err != nil {
		return err
	}
	library, err := r.libraryFor(ctx, asked, request.Source, false)
	if err != nil {
		return err
	}
	if r.PctxURL != "" { // which has its own rules for types
		library.Types = ""
	}
	_, err = r.sandbox.Compile(ctx, request.Source, library)
	return err
}
