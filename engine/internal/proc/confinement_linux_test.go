package proc

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"mimir/engine/internal/proc/confine"
)

// The test binary stands in for a program that connects to an address, or that first serves at it.
func TestMain(m *testing.M) {
	if len(os.Args) != 4 || os.Args[1] != "dial" && os.Args[1] != "serve" {
		os.Exit(m.Run())
	}
	network := os.Args[2]
	address := os.Args[3]
	if os.Args[1] == "serve" {
		listener, err := net.Listen(network, address) //nolint:noctx // it ends with the process
		if err != nil {
			os.Exit(1)
		}
		address = listener.Addr().String()
	}
	if _, err := net.Dial(network, address); err != nil { //nolint:noctx // so does this
		os.Exit(1)
	}
}

// site is a home folder with a repository, and the confinement of a command in that.
type site struct {
	testing.TB
	home, shop  string
	confinement Confinement
}

// forEachMeans runs a test with all that this system has, and as older or stricter systems would.
func forEachMeans(t *testing.T, test func(site)) {
	own := MeansOfConfinement()
	if !own.AreEnough() {
		t.Skip("SKIPPED: this kernel has no Landlock, so commands are not confined here")
	}
	older := min(own.Landlock, 4)
	for _, means := range []confine.Means{
		own, {Landlock: own.Landlock}, {Landlock: older, Namespaces: own.Namespaces}, {Landlock: older},
	} {
		t.Run(fmt.Sprintf("%+v", means), func(t *testing.T) { test(newSite(t, means)) })
	}
}

func newSite(t testing.TB, means confine.Means) site {
	home, _ := os.MkdirTemp("", "site") // short enough for a socket's path
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	s := site{TB: t, home: home, shop: home + "/shop"}
	const layout = `mkdir -p .ssh data shop && echo key > .ssh/id && echo key > data/key && echo key > .netrc &&
		echo mine > notes && ln -s .ssh keys && git init -q shop`
	if output, err := Output(t.Context(), Spec{Command: Shell(layout), Dir: home, Env: os.Environ()}); err != nil {
		t.Fatal(err, output)
	}
	s.confinement = Confinement{Means: means, Policy: confine.Policy{
		Writable: []string{s.shop}, Hidden: append(confine.Credentials(home), home+"/data"),
		Repositories: []string{s.shop + "/.git"},
	}}
	return s
}

func (s site) spec(line string) Spec {
	self, _ := os.Executable()
	environment := []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.home, "SELF=" + self}
	return Spec{Command: Shell("exec 2>&1; " + line), Dir: s.shop, Env: environment, Confinement: &s.confinement}
}

func (s site) want(succeeds bool, lines ...string) {
	s.Helper()
	for _, line := range lines {
		if output, err := Output(s.Context(), s.spec(line)); (err == nil) != succeeds {
			s.Errorf("%s: got %v and %q, want success: %t", line, err, output, succeeds)
		}
	}
}

func (s site) listen(network, address string) string {
	listener, err := new(net.ListenConfig).Listen(s.Context(), network, address)
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { _ = listener.Close() })
	return "$SELF dial " + network + " " + listener.Addr().String()
}

func TestAConfinedCommandReachesOnlyItsOwnFiles(t *testing.T) {
	forEachMeans(t, func(s site) {
		s.want(true, "echo a > a && mkdir d && mv a d/b && chmod +x d/b && cat d/b >/dev/null && rm -r d",
			"grep mine ~/notes", "ls / ~", "git status")
		s.want(false, "echo x > ~/new", "echo x >> ~/notes", "rm ~/notes", "truncate -s0 ~/notes", "ln ~/notes linked",
			"ln -s ~/notes link; echo x > link", "grep key ~/.ssh/id", "grep key ~/keys/id", "grep key ~/data/key",
			"grep key ~/.netrc", fmt.Sprintf("grep -a PATH /proc/%d/environ", os.Getpid()), "umount ~/.ssh")
		if s.confinement.Namespaces {
			s.want(false, "chmod 777 ~/notes", "ls ~/.ssh | grep id")
		}
	})
}

func TestAConfinedCommandReachesNoServerOutside(t *testing.T) {
	forEachMeans(t, func(s site) {
		overTCP := s.listen("tcp", "127.0.0.1:0")
		bySockets := []string{s.listen("unix", s.home+"/operator.sock"), s.listen("unix", "@"+filepath.Base(s.home))}
		s.want(false, append(bySockets, overTCP)...)
		s.want(s.confinement.Namespaces, "$SELF serve tcp 127.0.0.1:0")
		s.want(s.confinement.Landlock >= 9, "$SELF serve unix own.sock")

		s.confinement.Network = true
		s.want(true, overTCP)
		s.want(false, bySockets...)
	})
}

func TestAConfinedCommandLeavesGitNothingToRunLater(t *testing.T) {
	forEachMeans(t, func(s site) {
		const hook = `printf '#!/bin/sh\ntouch ~/planted' > %[1]s/post-checkout && chmod +x %[1]s/post-checkout`
		s.want(false,
			fmt.Sprintf(hook, ".git/hooks"),
			"git config core.fsmonitor 'touch ~/planted'",
			"mkdir h && "+fmt.Sprintf(hook, "h")+" && rm -r .git/hooks && ln -s ../h .git/hooks",
			"cp -r .git other && "+fmt.Sprintf(hook, "other/hooks")+" && echo ../other > .git/commondir",
			"mv .git old && echo 'gitdir: other' > .git; rc=$?; test $rc = 0 && false")

		later := s.spec("git -c user.name=T -c user.email=t@example.com commit --allow-empty -qm x; git checkout -qb next")
		later.Confinement = nil
		output, _ := Output(s.Context(), later)
		if _, err := os.Stat(s.home + "/planted"); err == nil {
			s.Errorf("got a planted command run by git (%s), want none", output)
		}
	})
}

func TestNothingOfAConfinedCommandOutlivesIt(t *testing.T) {
	forEachMeans(t, func(s site) {
		output, childsEnd, _ := os.Pipe()
		defer output.Close()
		spec := s.spec("(setsid sh -c 'setsid sleep 600 &' &); sleep 600 & exit 7")
		spec.Stdout = childsEnd
		err := Run(s.Context(), spec)
		_ = childsEnd.Close()
		_, _ = io.ReadAll(output) // which ends once no process holds the pipe

		if exit, _ := err.(*exec.ExitError); exit == nil || exit.ExitCode() != 7 { //nolint:errorlint // it is not wrapped
			s.Errorf("got %v, want the exit code 7", err)
		}
	})
}

func TestAMissingProgramIsNamed(t *testing.T) {
	var complaint strings.Builder
	err := Run(t.Context(), Spec{Command: []string{"no-such-program"}, Stderr: &complaint, Supervised: true})
	if err == nil || !strings.Contains(complaint.String(), "no-such-program") {
		t.Errorf("got %v and %q, want its name", err, complaint.String())
	}
}

// BenchmarkACommand shows what confinement costs, with each of the means, beside a command that has none.
func BenchmarkACommand(b *testing.B) {
	own := MeansOfConfinement()
	for name, means := range map[string]*confine.Means{
		"plain": nil, "confined": &own, "confined with Landlock 4 alone": {Landlock: min(own.Landlock, 4)},
	} {
		b.Run(name, func(b *testing.B) {
			spec := newSite(b, own).spec(":")
			if means == nil {
				spec.Confinement = nil
			} else {
				spec.Confinement.Means = *means
			}
			for b.Loop() {
				if err := Run(b.Context(), spec); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
