//go:build !linux

package confine

import (
	"errors"
	"syscall"
)

// LandlockVersion is zero, since only Linux has Landlock.
func LandlockVersion() int { return 0 }

// AddNamespaces does nothing, since only Linux has them.
func AddNamespaces(*syscall.SysProcAttr, Policy) {}

// Thread always fails here.
func Thread(Policy, Means) error { return errors.ErrUnsupported }
