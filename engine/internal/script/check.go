package script

import (
	"context"

	"mimir/engine/internal/script/sandbox"
	"mimir/engine/op"
)

// Check returns what would stop a script before its first line, without running it.
func (r *Runner) Check(ctx context.Context, order Request) error {
	request, err := r.requestOf(ctx, op.Origin{}, order)
	if err != nil {
		return err
	}
	library := r.libraryFor(order)
	if r.PctxURL != "" { // which has its own rules for types
		library.Types = ""
	}
	_, err = r.sandbox.Compile(ctx, request.Source, library)
	return err
}

// libraryFor leaves a transformer's types unchecked, since it may name those that M.I.M.I.R declares.
func (r *Runner) libraryFor(order Request) sandbox.Library {
	library := r.functions().library
	if order.IsTransformer {
		library.Types = ""
	}
	return library
}
