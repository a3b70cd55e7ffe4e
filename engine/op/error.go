package op

import (
	"errors"
	"fmt"
)

// Codes that any operation may return.
const (
	// CodeInvalidParams means that an argument is missing, unknown or of the wrong form; the message names it.
	CodeInvalidParams = "INVALID_PARAMS"
	// CodeForbidden means that this caller may not do that; the operator can, in the console or on the command line.
	CodeForbidden = "AUTHENTICATED_OPERATOR_REQUIRED"
	// CodeReadOnly means that a caller who may only read, such as a reviewer, tried to change something.
	CodeReadOnly = "READ_ONLY"
	// CodeTokenRequired means that the route needs the bearer token, which `mimir-tui token` prints.
	CodeTokenRequired = "TOKEN_REQUIRED"
	// CodeUnavailable means that Mimir is not running, or is stopping; try again.
	CodeUnavailable = "OWNER_UNAVAILABLE"
	// CodeTooLarge means that something passed a limit, which the message names; send or ask for less.
	CodeTooLarge = "TOO_LARGE"
	// CodeInternal means that Mimir hit a bug or a fault of the machine; `mimir-tui logs` has the details.
	CodeInternal = "INTERNAL_ERROR"
)

// Error is a failure with a code for programs and a message that names the
// cause and the fix.
type Error struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	// Transient says that the same request may succeed later.
	Transient bool `json:"transient,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an Error that trying again will not fix.
func Errorf(code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Transientf returns an Error that trying again may fix.
func Transientf(code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...), Transient: true}
}

// AsError gives err's whole message the code of the Error that it wraps, or
// fallback when it wraps none.
func AsError(err error, fallback string) *Error {
	if coded, ok := errors.AsType[*Error](err); ok {
		return &Error{Code: coded.Code, Message: err.Error(), Transient: coded.Transient}
	}
	return &Error{Code: fallback, Message: err.Error()}
}

// HasCode reports whether err wraps an Error with that code.
func HasCode(err error, code string) bool {
	coded, ok := errors.AsType[*Error](err)
	return ok && coded.Code == code
}
