package main

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"mimir/engine/api"
)

// wantFailure checks that a command fails, and prints want.
func (u *user) wantFailure(want string, args ...string) {
	u.Helper()
	r := u.run(args...)
	wantNonzeroExit(u, r)
	wantContains(u, r.stdout+r.stderr, want)
}

// A limit on the size of the owner's files stands in for a full disk.
func TestAFullDiskLosesNothingAndIsRecoveredFrom(t *testing.T) {
	u := newUser(t, echo)
	id := u.mustRun("run", "parallel_council", "--input", "x", "--approve-before", "judge", "--detach")
	asked := u.awaitApprovals(1)[0]
	pid := u.status().PID
	u.mustRun("memory", "save", "Before", "kept", "--project", "p")
	limit := func(bytes uint64) {
		mustSucceed(t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil))
	}
	limit(1)
	u.wantFailure("free some space", "memory", "save", "During", "refused", "--project", "p")
	u.wantFailure("free some space", "approvals", "approve", asked.ID)
	u.wantFailure("nothing was restarted", "restart")
	wantContains(t, u.mustRun("status"), "free some space")
	wantContains(t, u.run("doctor").stdout, "the last write failed")
	wantContains(t, u.mustRun("memory", "search", "kept"), "Before")
	limit(unix.RLIM_INFINITY)
	u.mustRun("approvals", "approve", asked.ID)
	u.eventually("the run goes on", func() bool { return u.show(id).Status == api.RunCompleted })
	// The same owner has recovered by itself, and kept nothing of what it refused.
	wantEqual(t, "the owner's PID", u.status().PID, pid)
	wantAbsent(t, u.run("memory", "search", "refused").stdout, "During")
	wantContains(t, u.mustRun("runs", "verify", id), "verified")
}

func TestAFirstStartOnAFullDiskDoesNotStopTheNext(t *testing.T) {
	u := newUser(t, echo)
	u.write("data/mimir/integrity.key", strings.Repeat("k", 32))
	cramped := exec.CommandContext(t.Context(), "sh", "-c", `ulimit -f 2 && exec "$0" runs list`, u.command().Path)
	cramped.Env = u.env
	output, _ := cramped.CombinedOutput()
	wantContains(t, string(output), "free some space")
	u.mustRun("runs", "list")
}

func TestEachFaultOfTheDataFolderIsNamedAndPassesWithItsCause(t *testing.T) {
	u := newUser(t, echo)
	id := query[api.RunDetail](u, "run", "parallel_council", "--input", "x").ID
	folder := u.home + "/data/mimir/"
	whole, _ := os.ReadFile(folder + "mimir.db")
	key, _ := os.ReadFile(folder + "integrity.key")

	u.wantFailure("in Mimir's data folder", "memory", "export", "--force", folder+"mimir.db")
	u.wantFailure("in Mimir's data folder", "runs", "export", id, "-o", folder+"integrity.key")
	u.wantFailure("has nothing to export", "memory", "export", "--project", "nosuch")
	u.wantFailure("a store of Mimir's", "memory", "import", u.write("copy.db", string(whole)))

	damaged := slices.Concat(whole[:4096], bytes.Repeat([]byte{0xAA}, len(whole)-4096))
	_ = os.WriteFile(folder+"mimir.db", damaged, 0o600)
	u.wantFailure("restore a copy", "runs", "list")
	if kept, _ := os.ReadFile(folder + "mimir.db"); !bytes.Equal(kept, damaged) {
		t.Error("the damaged file has changed, want it untouched")
	}
	_ = os.WriteFile(folder+"mimir.db", whole, 0o600)

	_ = os.Remove(folder + "integrity.key")
	u.wantFailure("which Mimir does not have", "runs", "verify", id)
	wantContains(t, u.run("doctor").stdout, "which Mimir does not have")
	later := query[api.RunDetail](u, "run", "parallel_council", "--input", "y").ID
	found := u.write("found.key", string(key))
	u.mustRun("runs", "verify", id, "--integrity-key", found)
	u.mustRun("runs", "verify", later, "--integrity-key", found)

	u.mustRun("restart")
	socket := u.status().Socket
	u.kill(u.status().PID)
	_, err := os.Stat(socket) // the stale socket is there, and the next owner replaces it
	wantNoError(t, err)
	wantAt(t, u.agent().call("graph_run_get", `{"run_id":%q}`, later), "data.status", "completed")
}

func TestFilesThatAreTakenFromARunningMimirLoseNothing(t *testing.T) {
	u := newUser(t, echo)
	id := query[api.RunDetail](u, "run", "parallel_council", "--input", "x").ID
	folder := u.home + "/data/mimir/"
	u.mustRun("restart")
	pid := u.status().PID

	_ = os.Remove(folder + "operator.sock")
	_ = os.Remove(folder + "integrity.key")
	output := u.run("doctor").stdout
	wantEqual(t, "the owner's PID", u.status().PID, pid)
	wantContains(t, output, "integrity.key is gone")
	empty := t.TempDir()
	u.mustRun("backup", empty)
	u.mustRun("runs", "verify", id, "--data-dir", empty)

	_ = os.Rename(folder+"mimir.db", folder+"elsewhere")
	u.wantFailure("put it back", "memory", "save", "During", "refused", "--project", "p")
	u.wantFailure("put it back", "backup", u.home+"/none")
	_ = os.Rename(folder+"elsewhere", folder+"mimir.db")
	u.mustRun("memory", "save", "After", "kept", "--project", "p")
	u.wantFailure("nothing to back up", "backup", u.home+"/none", "--data-dir", u.home+"/typo")
}

func TestAFolderThatCannotBeWrittenNamesTheFix(t *testing.T) {
	u := newUser(t, echo)
	folder, err := os.MkdirTemp("", "mimir-locked-")
	mustSucceed(t, err)
	mustSucceed(t, os.Chmod(folder, 0o555))
	defer os.RemoveAll(folder)
	command := u.command("runs", "list", "--data-dir", folder)
	if os.Getuid() == 0 { // to whom nothing is read-only
		command.Path = "/proc/self/exe"
		command.Dir = "/"
		command.Env = []string{asProgram + "=1", "HOME=" + folder}
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	}
	output, err := command.CombinedOutput()
	if err == nil {
		t.Error("got success, want a failure")
	}
	wantContains(t, string(output), "check the permissions of the data folder")
}

func TestAModelServerThatSendsRubbishFailsTheNodeAndNoMore(t *testing.T) {
	u := newUser(t, echo)
	var rubbish atomic.Pointer[string]
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, *rubbish.Load())
	}))
	defer server.Close()
	spec := u.write("one.json", oneNode(""))
	namesTheFault := regexp.MustCompile(api.CodeProvider + "|" + api.CodeStreamBroken + "|TOO_LARGE")
	for _, provider := range []string{"ollama", "openai"} {
		for _, body := range []string{
			"", "<html>\x1b]0;hello\a</html>", "\x00\xff\xfe", `{"message":{"content":7}}`, "data: [1]\n\n",
			strings.Repeat("x", 9<<20),
		} {
			rubbish.Store(&body)
			r := u.run("run", spec, "--input", "x", "--base-url", server.URL, "--provider", provider, "--model", "m")
			wantExit(t, r, exitFailed)
			if !namesTheFault.MatchString(r.stderr) {
				t.Errorf("%s, %.30q: got %.600q, want a match of %s", provider, body, r.stderr, namesTheFault)
			}
			wantAtMost(t, "the length of the message", len(r.stderr), 2000)
			wantAbsent(t, r.stderr, "\x1b")
		}
	}
}

func TestAClientThatStopsReadingHoldsUpNobody(t *testing.T) {
	u := newUser(t, echo)
	a := u.agent()
	stalled, err := new(net.Dialer).DialContext(t.Context(), "unix", u.status().Socket)
	if err != nil {
		t.Fatal(err)
	}
	defer stalled.Close()
	u.mustRun("memory", "save", "Long", strings.Repeat("word ", 20_000), "--project", "p")
	const calls = 1000 // their replies are far more than a socket holds
	const request = `{"jsonrpc":"2.0","id":%d,"method":"tools/call",` +
		`"params":{"name":"mem_get_observation","arguments":{"id":1}}}` + "\n"
	var all []byte
	for id := range calls {
		all = fmt.Appendf(all, request, id)
	}
	_, _ = stalled.Write(all)
	a.call("graph_execute", `{"graph_id":"parallel_council","input":"x"}`)
	begun := 0
	for _, client := range query[api.Clients](u, "clients").Clients {
		begun += client.Total
	}
	wantAtLeast(t, "calls begun", begun, 2)
	wantAtMost(t, "calls begun, whose replies would pile up", begun, calls/2)
	_ = a.Close()
	u.mustRun("stop")
	wantEqual(t, "the owner's PID", u.status().PID, 0)
}

var soak = flag.Duration("soak", 0, "how long the soak test lasts")

// footprint is what a process holds.
type footprint struct{ threads, descriptors, residentMB int }

// footprintOf reads a process's footprint from /proc.
func footprintOf(pid int) footprint {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	field := func(name string) int {
		n, _ := strconv.Atoi(string(regexp.MustCompile(name + `:\s*(\d+)`).FindSubmatch(status)[1]))
		return n
	}
	open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	return footprint{threads: field("Threads"), descriptors: len(open), residentMB: field("RssAnon") >> 10}
}

// soakClient connects, works and disconnects, again and again until end.
func soakClient(u *user, number int, end time.Time) {
	for time.Now().Before(end) {
		a := u.agent()
		for i := 0; i < 10 && time.Now().Before(end); i++ {
			a.callText("mem_save", `{"title":"Note %d","content":"Seen at %d.","project":"p"}`, number, time.Now().UnixNano())
			a.callText("mem_search", `{"query":"note seen","project":"p"}`)
			a.call("graph_execute", `{"graph_id":"parallel_council","input":"x"}`)
			a.callText("ask_operator", `{"question":"There?","timeout_ms":0}`)
			_, _ = a.tryCall(api.RunCodeTool, `{"code":"return Mimir.listFolders()"}`) // more than 32 at once are refused
		}
		_ = a.Close()
	}
}

func TestFiftyClientsLeaveNothingBehind(t *testing.T) {
	if *soak == 0 {
		t.Skip("make soak runs this")
	}
	u := newUser(t, echo)
	u.mustRun("restart")
	pid := u.status().PID
	// Memory is the median of a sample each second, since any one sample shows only where the collector stands.
	round := func(lasts time.Duration) (footprint, int) {
		var clients sync.WaitGroup
		end := time.Now().Add(lasts)
		for number := range 50 {
			clients.Go(func() { soakClient(u, number, end) })
		}
		var resident []int
		for tick := time.Tick(time.Second); len(resident) < int(lasts.Seconds()); <-tick {
			resident = append(resident, footprintOf(pid).residentMB)
		}
		clients.Wait()
		u.awaitApprovals(0)
		atRest := footprintOf(pid)
		atRest.residentMB = slices.Sorted(slices.Values(resident))[len(resident)/2]
		return atRest, u.status().Goroutines
	}
	round(*soak / 5) // which fills SQLite's caches
	first, goroutines := round(*soak / 5)
	for range 3 {
		now, goroutinesNow := round(*soak / 5)
		t.Logf("%+v and %d goroutines, from %+v and %d", now, goroutinesNow, first, goroutines)
		wantAtMost(t, "goroutines", goroutinesNow, goroutines+10)
		wantAtMost(t, "file descriptors", now.descriptors, first.descriptors+16)
		wantAtMost(t, "resident megabytes", now.residentMB, first.residentMB*5/4)
	}
}
