package op

import (
	"log/slog"
	"runtime/debug"
)

// RecoverAs turns a panic into an error, and logs its stack with the attributes. It must be deferred directly. what
// names the work that panicked, as in "node".
func RecoverAs(err *error, log *slog.Logger, what string, attributes ...any) {
	cause := recover()
	if cause == nil {
		return
	}
	log.With(attributes...).Error("a "+what+" panicked", "cause", cause, "stack", string(debug.Stack()))
	*err = Errorf(CodeInternal, "the %s hit a bug in Mimir (%v); `mimir-tui logs` has the details", what, cause)
}
