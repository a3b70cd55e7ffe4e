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

func (u *user) fails(want string, args ...string) {
	u.Helper()
	if r := u.try(args...); r.code == 0 || !strings.Contains(r.stdout+r.stderr, want) {
		u.Errorf("%v: want %q, got %.600v", args, want, r)
	}
}

// A limit on the size of the owner's files stands in for a full disk.
func TestAFullDiskLosesNothingAndIsRecoveredFrom(t *testing.T) {
	u := newUser(t, echo)
	id := u.do("run", "parallel_council", "--input", "x", "--approve-before", "judge", "--detach")
	asked, pid := u.pending(1)[0], u.status().PID
	u.do("memory", "save", "Before", "kept", "--project", "p")
	limit := func(bytes uint64) {
		if err := unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil); err != nil {
			t.Fatal(err)
		}
	}
	limit(1)
	u.fails("free some space", "memory", "save", "During", "refused", "--project", "p")
	u.fails("free some space", "approvals", "approve", asked.ID)
	u.fails("nothing was restarted", "restart")
	if !strings.Contains(u.do("status"), "free some space") || !strings.Contains(u.try("doctor").stdout, "the last write failed") {
		t.Error("status and doctor should name it too")
	}
	if found := u.do("memory", "search", "kept"); !strings.Contains(found, "Before") {
		t.Error(found)
	}
	limit(unix.RLIM_INFINITY)
	u.do("approvals", "approve", asked.ID)
	u.eventually("the run goes on", func() bool { return u.show(id).Status == api.RunCompleted })
	if u.status().PID != pid || strings.Contains(u.try("memory", "search", "refused").stdout, "During") || !strings.Contains(u.do("runs", "verify", id), "verified") {
		t.Error("it should have recovered by itself, with nothing of what it refused")
	}
}

func TestAFirstStartOnAFullDiskDoesNotStopTheNext(t *testing.T) {
	u := newUser(t, echo)
	u.write("data/mimir/integrity.key", strings.Repeat("k", 32))
	cramped := exec.CommandContext(t.Context(), "sh", "-c", `ulimit -f 2 && exec "$0" runs list`, u.command().Path)
	cramped.Env = u.env
	if said, _ := cramped.CombinedOutput(); !strings.Contains(string(said), "free some space") {
		t.Errorf("got %s", said)
	}
	u.do("runs", "list")
}

func TestEachFaultOfTheDataFolderIsNamedAndPassesWithItsCause(t *testing.T) {
	u := newUser(t, echo)
	id, folder := query[api.RunDetail](u, "run", "parallel_council", "--input", "x").ID, u.home+"/data/mimir/"
	whole, _ := os.ReadFile(folder + "mimir.db")
	key, _ := os.ReadFile(folder + "integrity.key")

	u.fails("in Mimir's data folder", "memory", "export", "--force", folder+"mimir.db")
	u.fails("in Mimir's data folder", "runs", "export", id, "-o", folder+"integrity.key")
	u.fails("has nothing to export", "memory", "export", "--project", "nosuch")
	u.fails("a store of Mimir's", "memory", "import", u.write("copy.db", string(whole)))

	damaged := slices.Concat(whole[:4096], bytes.Repeat([]byte{0xAA}, len(whole)-4096))
	_ = os.WriteFile(folder+"mimir.db", damaged, 0o600)
	u.fails("restore a copy", "runs", "list")
	if kept, _ := os.ReadFile(folder + "mimir.db"); !bytes.Equal(kept, damaged) {
		t.Error("a damaged file was written to")
	}
	_ = os.WriteFile(folder+"mimir.db", whole, 0o600)

	_ = os.Remove(folder + "integrity.key")
	u.fails("which is not at hand", "runs", "verify", id)
	if said := u.try("doctor").stdout; !strings.Contains(said, "which is not at hand") {
		t.Error(said)
	}
	later := query[api.RunDetail](u, "run", "parallel_council", "--input", "y").ID
	found := u.write("found.key", string(key))
	u.do("runs", "verify", id, "--integrity-key", found)
	u.do("runs", "verify", later, "--integrity-key", found)

	u.do("restart")
	socket := u.status().Socket
	u.kill(u.status().PID)
	if _, err := os.Stat(socket); err != nil || u.agent().call("graph_run_get", `{"run_id":%q}`, later).at("data.status") != "completed" {
		t.Errorf("a stale socket should be there, and be replaced: %v", err)
	}
}

func TestFilesThatAreTakenFromARunningMimirLoseNothing(t *testing.T) {
	u := newUser(t, echo)
	id, folder := query[api.RunDetail](u, "run", "parallel_council", "--input", "x").ID, u.home+"/data/mimir/"
	u.do("restart")
	pid := u.status().PID

	_, _ = os.Remove(folder+"operator.sock"), os.Remove(folder+"integrity.key")
	if said := u.try("doctor").stdout; u.status().PID != pid || !strings.Contains(said, "integrity.key is gone") {
		t.Error(said)
	}
	empty := t.TempDir()
	u.do("backup", empty)
	u.do("runs", "verify", id, "--data-dir", empty)

	_ = os.Rename(folder+"mimir.db", folder+"elsewhere")
	u.fails("put it back", "memory", "save", "During", "refused", "--project", "p")
	u.fails("put it back", "backup", u.home+"/none")
	_ = os.Rename(folder+"elsewhere", folder+"mimir.db")
	u.do("memory", "save", "After", "kept", "--project", "p")
	u.fails("nothing to back up", "backup", u.home+"/none", "--data-dir", u.home+"/typo")
}

func TestAFolderThatCannotBeWrittenNamesTheMend(t *testing.T) {
	u := newUser(t, echo)
	folder, err := os.MkdirTemp("", "mimir-locked-")
	if err != nil || os.Chmod(folder, 0o555) != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(folder)
	command := u.command("runs", "list", "--data-dir", folder)
	if os.Getuid() == 0 { // to whom nothing is read-only
		command.Path, command.Dir, command.Env = "/proc/self/exe", "/", []string{asProgram + "=1", "HOME=" + folder}
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	}
	if said, err := command.CombinedOutput(); err == nil || !strings.Contains(string(said), "check the permissions of the data folder") {
		t.Errorf("%v: %s", err, said)
	}
}

func TestAModelServerThatSendsRubbishFailsTheNodeAndNoMore(t *testing.T) {
	u := newUser(t, echo)
	var rubbish atomic.Pointer[string]
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, *rubbish.Load()) }))
	defer server.Close()
	spec := u.write("one.json", oneNode(""))
	for _, provider := range []string{"ollama", "openai"} {
		for _, body := range []string{"", "<html>\x1b]0;hello\a</html>", "\x00\xff\xfe", `{"message":{"content":7}}`, "data: [1]\n\n", strings.Repeat("x", 9<<20)} {
			rubbish.Store(&body)
			r := u.try("run", spec, "--input", "x", "--base-url", server.URL, "--provider", provider, "--model", "m")
			if r.code != exitFailed || !regexp.MustCompile(api.CodeProvider+"|"+api.CodeStreamBroken+"|TOO_LARGE").MatchString(r.stderr) || len(r.stderr) > 2000 || strings.Contains(r.stderr, "\x1b") {
				t.Errorf("%s, %.30q: %.600v", provider, body, r)
			}
		}
	}
}

func TestAClientThatStopsReadingHoldsUpNobody(t *testing.T) {
	u := newUser(t, echo)
	a := u.agent()
	deaf, err := new(net.Dialer).DialContext(t.Context(), "unix", u.status().Socket)
	if err != nil {
		t.Fatal(err)
	}
	defer deaf.Close()
	u.do("memory", "save", "Long", strings.Repeat("word ", 20_000), "--project", "p")
	const calls = 1000 // their replies are far more than a socket holds
	var all []byte
	for id := range calls {
		all = fmt.Appendf(all, `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"mem_get_observation","arguments":{"id":1}}}`+"\n", id)
	}
	_, _ = deaf.Write(all)
	a.call("graph_execute", `{"graph_id":"parallel_council","input":"x"}`)
	begun := 0
	for _, client := range query[api.Clients](u, "clients").Clients {
		begun += client.Total
	}
	if begun < 2 || begun > calls/2 {
		t.Errorf("%d calls were begun, and their replies would pile up", begun)
	}
	_ = a.Close()
	if u.do("stop"); u.status().PID != 0 {
		t.Error("it kept the owner from stopping")
	}
}

var soak = flag.Duration("soak", 0, "how long the soak test lasts")

// footprint is what a process holds.
type footprint struct{ threads, descriptors, residentMB int }

func footprintOf(pid int) footprint {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	field := func(name string) int {
		n, _ := strconv.Atoi(string(regexp.MustCompile(name + `:\s*(\d+)`).FindSubmatch(status)[1]))
		return n
	}
	open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	return footprint{field("Threads"), len(open), field("RssAnon") >> 10}
}

func TestFiftyClientsLeaveNothingBehind(t *testing.T) {
	if *soak == 0 {
		t.Skip("make soak runs this")
	}
	u := newUser(t, echo)
	u.do("restart")
	pid := u.status().PID
	// Memory is the median of a sample each second, since any one sample shows only where the collector stands.
	round := func(lasts time.Duration) (footprint, int) {
		var clients sync.WaitGroup
		for end, n := time.Now().Add(lasts), 0; n < 50; n++ {
			clients.Go(func() {
				for time.Now().Before(end) {
					a := u.agent()
					for i := 0; i < 10 && time.Now().Before(end); i++ {
						a.say("mem_save", `{"title":"Note %d","content":"Seen at %d.","project":"p"}`, n, time.Now().UnixNano())
						a.say("mem_search", `{"query":"note seen","project":"p"}`)
						a.call("graph_execute", `{"graph_id":"parallel_council","input":"x"}`)
						a.say("ask_operator", `{"question":"There?","timeout_ms":0}`)
						_, _ = a.acknowledged(api.RunCodeTool, `{"code":"return Mimir.listFolders()"}`) // more than 32 at once are refused
					}
					_ = a.Close()
				}
			})
		}
		var resident []int
		for tick := time.Tick(time.Second); len(resident) < int(lasts.Seconds()); <-tick {
			resident = append(resident, footprintOf(pid).residentMB)
		}
		clients.Wait()
		u.pending(0)
		atRest := footprintOf(pid)
		atRest.residentMB = slices.Sorted(slices.Values(resident))[len(resident)/2]
		return atRest, u.status().Goroutines
	}
	round(*soak / 5) // which fills SQLite's caches
	first, goroutines := round(*soak / 5)
	for range 3 {
		now, goroutinesNow := round(*soak / 5)
		t.Logf("%+v and %d goroutines, from %+v and %d", now, goroutinesNow, first, goroutines)
		if goroutinesNow > goroutines+10 || now.descriptors > first.descriptors+16 || now.residentMB > first.residentMB*5/4 {
			t.Error("it grows")
		}
	}
}
