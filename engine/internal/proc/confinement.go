package proc

import (
	"context"
	"sync"
	"time"

	"mimir/engine/internal/proc/confine"
)

// Confinement is a policy, with the means by which it is applied.
type Confinement struct {
	confine.Policy
	confine.Means
}

// MeansOfConfinement returns what this system has. Some systems let a user make namespaces and then refuse all use of
// them, so those are tried once.
var MeansOfConfinement = sync.OnceValue(func() confine.Means {
	means := confine.Means{Landlock: confine.LandlockVersion()}
	if !means.AreEnough() {
		return means
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	trial := Confinement{Means: confine.Means{Landlock: means.Landlock, Namespaces: true}}
	means.Namespaces = Run(ctx, Spec{Command: []string{"/bin/sh", "-c", ":"}, Dir: "/", Confinement: &trial}) == nil
	return means
})
