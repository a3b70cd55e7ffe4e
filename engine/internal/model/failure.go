package model

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/engine/textual"
)

// throttled is a refusal that asks to be tried again.
type throttled struct {
	cause *op.Error
	after time.Duration
}

func (t throttled) Error() string             { return t.cause.Message }
func (t throttled) Unwrap() error             { return t.cause }
func (t throttled) RetryAfter() time.Duration { return t.after }

// Throttle makes a failure one that a run tries again by itself, after at least this long.
func Throttle(cause *op.Error, after time.Duration) error {
	return throttled{cause: cause, after: after}
}

// misconfigured is a failure that trying again will not fix, though another server may succeed.
type misconfigured struct{ cause *op.Error }

func (m misconfigured) Error() string { return m.cause.Message }
func (m misconfigured) Unwrap() error { return m.cause }

func errBrokenStream() error {
	return op.Transientf(api.CodeStreamBroken,
		"the stream ended before the reply did; check the model server's log, or give the node a config.retry")
}

// explain turns a provider's error into a message that names the cause and the fix.
func (e *Endpoint) explain(err error, model string) error {
	if _, hasCode := errors.AsType[*op.Error](err); hasCode {
		return err
	}
	status, refused := errors.AsType[*statusError](err)
	request, isURLError := errors.AsType[*url.Error](err)
	network, _ := errors.AsType[*net.OpError](err)
	syntaxErr, _ := errors.AsType[*json.SyntaxError](err)
	_, isTooLarge := errors.AsType[*http.MaxBytesError](err)
	_, isWrongShape := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case refused:
		return e.explainStatus(status, model)
	case isTooLarge:
		return errResponseTooLarge
	case isWrongShape:
		return op.Errorf(api.CodeProvider, "%s sent JSON in an unexpected form (%v); check its provider, or %s",
			e.displayURL, err, e.urlAdvice)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), network != nil && network.Op == "read":
		return errBrokenStream()
	case errors.Is(err, context.DeadlineExceeded):
		return op.Transientf(api.CodeUnreachable,
			"no model server answers at %s in time; start or restart it, or %s", e.displayURL, e.urlAdvice)
	case network != nil:
		return e.errUnreachable(cmp.Or(errors.Unwrap(network.Err), network.Err).Error())
	case isURLError:
		return e.errUnreachable(request.Err.Error()) // without the address, which may hold a password
	case syntaxErr != nil:
		return op.Transientf(api.CodeProvider,
			"%s sent something that is not JSON (%v); check that it is a model server, or %s",
			e.displayURL, syntaxErr, e.urlAdvice)
	}
	return op.Transientf(api.CodeProvider,
		"%s failed: %s", e.displayURL, textual.Shorten(e.transport.scrub(err.Error()), 300))
}

func (e *Endpoint) errUnreachable(why string) error {
	advice := "start it with `ollama serve`, or " + e.urlAdvice
	if e.Status().Provider == OpenAI {
		advice = "start it, or " + e.urlAdvice
	}
	return op.Transientf(api.CodeUnreachable, "no model server answers at %s (%s); %s", e.displayURL, why, advice)
}

// retryAdvice is for a failure that may not happen again.
const retryAdvice = "try again, or give the node a config.retry"

func (e *Endpoint) explainStatus(status *statusError, model string) error {
	switch {
	case status.isOutOfCredit():
		return e.explainQuota(status)
	case capTooLarge.MatchString(status.details):
		return op.Errorf(api.CodeProvider,
			"%s refused the cap on the reply (%v); lower or remove max_tokens", e.displayURL, status)
	case status.isContextFull():
		return op.Errorf(api.CodePromptTooLong, "the prompt is too long for the context of %s (%v); %s",
			model, status, e.contextAdvice())
	case status.code == 0:
		return op.Transientf(api.CodeProvider, "%s failed during the reply: %v; %s", e.displayURL, status, retryAdvice)
	case status.code == http.StatusTooManyRequests:
		return e.explainRateLimit(status)
	case status.code >= http.StatusInternalServerError, status.code == http.StatusRequestTimeout,
		badGeneration.MatchString(status.details):
		cause := op.Transientf(api.CodeProvider, "%v from %s; try again later", status, e.displayURL)
		return throttled{cause: cause, after: status.retryAfter}
	case filtered.MatchString(status.details):
		return op.Errorf(api.CodeRefused, "%s refused the prompt (%v); reword it, or use another model", e.displayURL, status)
	case status.isAboutKey():
		return e.explainKey(status, model)
	case status.isMissingModel() && model != "":
		missing := e.errMissingModel(e.Status().Provider, model)
		missing.Message += fmt.Sprintf(". The server said: %v", status)
		return missing
	case status.isMissingRoute():
		return misconfigured{cause: op.Errorf(api.CodeProvider, "%s has no such route (%v); check its provider, or %s",
			e.displayURL, status, e.urlAdvice)}
	}
	return op.Errorf(api.CodeProvider, "%s refused the request: %v", e.displayURL, status)
}

func (e *Endpoint) explainQuota(status *statusError) error {
	advice := "add credit or raise the quota with its provider"
	if status.isLongTerm {
		advice = "wait until the quota is renewed, raise it with its provider, or use another model"
	} else if namesCap.MatchString(status.details) {
		advice = "add credit with its provider, or give the node a lower max_tokens"
	}
	return misconfigured{cause: op.Errorf(api.CodeQuotaSpent,
		"%s has no credit or quota left for this key (%v); %s", e.displayURL, status, advice)}
}

func (e *Endpoint) explainRateLimit(status *statusError) error {
	if status.retryAfter == 0 {
		cause := op.Transientf(api.CodeRateLimited, "%v from %s; a lower --concurrency may help", status, e.displayURL)
		return throttled{cause: cause}
	}
	wait := status.retryAfter.Round(time.Second)
	cause := op.Transientf(api.CodeRateLimited, "%v, with a wait of %s, from %s", status, wait, e.displayURL)
	return throttled{cause: cause, after: status.retryAfter}
}

func (e *Endpoint) contextAdvice() string {
	if e.Status().Provider == Ollama {
		return "shorten the prompt, use a model with a larger context, or restart Mimir with a larger --context"
	}
	return "shorten the prompt, or use a model or a server with a larger context"
}

func (e *Endpoint) explainKey(status *statusError, model string) error {
	switch {
	case e.Status().Provider == Ollama && isCloudModel(model):
		return misconfigured{cause: op.Errorf(api.CodeProvider,
			"%s runs in Ollama's cloud, which refused the call (%v); run `ollama signin` on the machine of %s",
			model, status, e.displayURL)}
	case status.code != http.StatusForbidden && e.transport.key == "":
		return misconfigured{cause: op.Errorf(api.CodeProvider,
			"%s wants a key (%v), and Mimir was started without one; set %s and run `mimir-tui restart`. "+
				"If an agent started Mimir, it may have withheld the variable: "+
				"`mimir-tui setup` configures the agent to pass it on",
			e.displayURL, status, e.keySetting)}
	case status.code == http.StatusForbidden:
		return misconfigured{cause: op.Errorf(api.CodeProvider,
			"%s forbids the call (%v); check that the key in %s may use this model", e.displayURL, status, e.keySetting)}
	}
	return misconfigured{cause: op.Errorf(api.CodeProvider,
		"%s refused the key (%v); set %s, and if Mimir is running, `mimir-tui restart`", e.displayURL, status, e.keySetting)}
}

// errNoDefault is for a server that has several models, which may differ a hundredfold in price.
func errNoDefault(server string, models []api.Model) *op.Error {
	const maxNamed = 5
	var names []string
	for _, m := range models[:min(len(models), maxNamed)] {
		names = append(names, m.Name)
	}
	return op.Errorf(api.CodeNoModel, "%s has %d models, such as %s; choose one with --model, or as model in config.toml",
		server, len(models), strings.Join(names, ", "))
}

// errMissingModel says that the server lacks a model.
// With an empty name, it says that the server has no model at all.
func (e *Endpoint) errMissingModel(provider, model string) *op.Error {
	switch {
	case provider == Ollama && model == "":
		return op.Errorf(api.CodeNoModel,
			"Ollama at %s has no chat model; get one with `ollama pull %s`", e.displayURL, api.StarterModel)
	case provider == Ollama:
		return op.Errorf(api.CodeNoModel,
			"Ollama at %s has no model %q; get it with `ollama pull %s`, or choose another with --model",
			e.displayURL, model, model)
	case model == "":
		return op.Errorf(api.CodeNoModel, "%s lists no chat model; name one with --model", e.displayURL)
	}
	return op.Errorf(api.CodeNoModel, "%s has no model %q; choose another with --model", e.displayURL, model)
}
