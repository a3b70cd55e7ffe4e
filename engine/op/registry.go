package op

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"reflect"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"
)

// Registry holds every operation. Fill it before the first call; it is then
// safe for concurrent use.
type Registry struct {
	// Pages holds the replies of which a model has been given only a part.
	Pages Pages

	log     *slog.Logger
	rules   []AdmissionRule
	entries []*Entry
	byName  map[string]*Entry
}

// Entry is a registered operation.
type Entry struct {
	Info
	// Input is worked out on first use, since most processes need few schemas or none.
	Input  func() *jsonschema.Schema
	Output reflect.Type

	typed   func(ctx context.Context, from Origin, in, out any) error
	untyped func(ctx context.Context, from Origin, args json.RawMessage) (any, error)
}

// AdmissionRule may refuse every call of an operation, whoever makes it.
type AdmissionRule func(Info) error

// NewRegistry returns an empty registry that reports panics to log.
func NewRegistry(log *slog.Logger, rules ...AdmissionRule) *Registry {
	return &Registry{log: log, rules: rules, byName: map[string]*Entry{}}
}

// Handle registers fn as the body of o. It panics on a faulty declaration.
func Handle[In, Out any](r *Registry, o Op[In, Out], fn func(context.Context, Origin, In) (Out, error)) {
	if r.byName[o.Name] != nil || o.Role == 0 {
		panic(fmt.Sprintf("op: %s is declared twice or has no role", o.Name))
	}
	guarded := func(ctx context.Context, from Origin, in In) (out Out, err error) {
		if from.Role < o.Role {
			return out, Errorf(CodeForbidden,
				"only the operator may call %s, from the console or the command line", o.Name)
		}
		if from.IsBarredFrom(Info(o)) {
			return out, Errorf(CodeForbidden,
				"%s is not open to this caller, nor to the scripts and runs that it starts", o.Name)
		}
		for _, admit := range r.rules {
			if err := admit(Info(o)); err != nil {
				return out, err
			}
		}
		defer func() {
			if cause := recover(); cause != nil {
				r.log.Error("operation panicked", "op", o.Name, "cause", cause, "stack", string(debug.Stack()))
				err = Errorf(CodeInternal, "%s hit a bug in Mimir; `mimir-tui logs` has the details", o.Name)
			}
		}()
		return fn(ctx, from, in)
	}
	entry := &Entry{Info: Info(o), Input: sync.OnceValue(SchemaFor[In]), Output: reflect.TypeFor[Out]()}
	entry.typed = func(ctx context.Context, from Origin, in, out any) (err error) {
		typedIn, inFits := in.(In)
		typedOut, outFits := out.(*Out)
		if !inFits || !outFits {
			return Errorf(CodeInternal, "%s does not turn %T into %T", o.Name, in, out)
		}
		*typedOut, err = guarded(ctx, from, typedIn)
		return err
	}
	entry.untyped = func(ctx context.Context, from Origin, args json.RawMessage) (any, error) {
		if entry.refusesUnknown() {
			if err := RefuseUnknown(args, entry.Published(), o.Ignored...); err != nil {
				return nil, err
			}
		}
		var in In
		if err := DecodeArguments(args, entry.Input(), &in); err != nil {
			return nil, err
		}
		return guarded(ctx, from, in)
	}
	r.entries = append(r.entries, entry)
	r.byName[o.Name] = entry
}

// For lists the tools open to a role, in the order of registration.
func (r *Registry) For(role Role) []*Entry {
	return slices.DeleteFunc(slices.Clone(r.entries), func(e *Entry) bool {
		return role < e.Role || e.Route != nil || e.Hidden
	})
}

// Routes lists the operations that are published over HTTP.
func (r *Registry) Routes() []*Entry {
	return slices.DeleteFunc(slices.Clone(r.entries), func(e *Entry) bool { return e.Route == nil })
}

// Invoke runs the operation on JSON arguments.
func (e *Entry) Invoke(ctx context.Context, from Origin, args json.RawMessage) (any, error) {
	return e.untyped(ctx, from, args)
}

// As returns a Caller that runs operations in this process on behalf of from.
func (r *Registry) As(from Origin) Caller { return localCaller{r, from} }

type localCaller struct {
	registry *Registry
	from     Origin
}

func (c localCaller) Call(ctx context.Context, name string, in, out any) error {
	entry := c.registry.byName[name]
	if entry == nil {
		return Errorf(CodeInvalidParams, "there is no operation %q", name)
	}
	return entry.typed(ctx, c.from, in, out)
}
