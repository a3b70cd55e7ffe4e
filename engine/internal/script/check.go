package script

import (
	"context"

	"mimir/engine/internal/script/sandbox"
	"mimir/engine/op"
)

// Check returns what would stop a script before its first line, without running it.
func (r *Runner) Check(ctx context.Context, asked Request) error {
	request, err := r.requestOf(ctx, op.Origin{}, asked)
	if err != nil {
		return err
	}
	library := r.libraryFor(asked)
	if r.PctxURL != "" { // which has its own rules for types
		library.Types = ""
	}
	_, err = r.sandbox.Compile(ctx, request.Source, library)
	return err
}

// libraryFor leaves a transformer's types unchecked, since it may name those that M.I.M.I.R declares.
func (r *Runner) libraryFor(asked Request) sandbox.Library {
	library := r.functions().library
	if asked.IsTransformer {
		library.Types = ""
	}
	return library
}
