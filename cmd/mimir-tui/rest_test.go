package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"mimir/engine/jsonval"
)

// port is Engram's routes, as a client of them sees them.
type port struct {
	*user
	url string
}

func (u *user) serve(flags ...string) port {
	u.Helper()
	u.do(append([]string{"restart"}, flags...)...)
	return port{u, u.status().Engram.URL}
}

// holdPort listens on a port, and makes it this user's ENGRAM_PORT.
func (u *user) holdPort() net.Listener {
	listener, err := new(net.ListenConfig).Listen(u.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		u.Fatal(err)
	}
	u.env = append(u.env, fmt.Sprint("ENGRAM_PORT=", listener.Addr().(*net.TCPAddr).Port))
	return listener
}

// send takes a request as "METHOD /path body".
func (p port) send(request string, headers ...string) (int, reply) {
	parts := append(strings.SplitN(request, " ", 3), "")
	r, err := http.NewRequestWithContext(p.Context(), parts[0], p.url+parts[1], strings.NewReader(parts[2]))
	if err != nil {
		p.Error(err)
		return 0, reply{}
	}
	headers = append([]string{"Content-Type", "application/json"}, headers...)
	for i := 0; i < len(headers); i += 2 {
		if r.Header.Set(headers[i], headers[i+1]); headers[i] == "Host" {
			r.Host = headers[i+1]
		}
	}
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return 0, reply{err.Error()}
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if !strings.Contains(response.Header.Get("Content-Type"), "application/json") || !json.Valid(body) {
		return response.StatusCode, reply{string(body)}
	}
	value, _ := jsonval.Decode(body)
	return response.StatusCode, reply{value}
}

// expect sends a request, and checks its status and then pairs of a path and its value.
func (p port) expect(request string, status int, pathsAndValues ...string) reply {
	p.Helper()
	got, r := p.send(request)
	if got != status {
		p.Errorf("%.200s: status %d, want %d: %v", request, got, status, r)
	}
	for pair := range slices.Chunk(pathsAndValues, 2) {
		if value := r.at(pair[0]); value != pair[1] {
			p.Errorf("%.200s: %s is %s, want %s", request, pair[0], value, pair[1])
		}
	}
	return r
}

func (r reply) String() string { return jsonval.Text(r.value) }

func TestEngramsRoutes(t *testing.T) {
	u := newUser(t, echo)
	p := u.serve()
	for _, list := range []string{"/sessions/recent", "/observations/recent?limit=", "/prompts/recent", "/search?q=", `/search?q=a"b`, "/prompts/search?q=x"} {
		if got := p.expect("GET "+list, 200).String(); got != "[]" {
			t.Errorf("%s gives %s", list, got)
		}
	}
	p.expect("GET /context", 200, "context", "")
	p.expect(`POST /sessions {"id":"s/1","project":"p"}`, 201, "id", "s/1", "status", "created")
	p.expect(`POST /observations {"session_id":"s/1","title":"Pool","content":"Capped at 20.","type":"config","tool_name":"Edit"}`, 201, "id", "1", "status", "saved")
	p.expect(`POST /observations/passive {"session_id":"s/1","content":"## Learnings\n- The pool is shared by all"}`, 200, "extracted", "1", "saved", "1")
	p.expect(`POST /prompts {"session_id":"new","project":"p","content":"why is the pool small?"}`, 201, "id", "3")
	p.expect(`PATCH /observations/1 {"content":"Capped at 30.","topic_key":"Config/Pool"}`, 200, "revision_count", "2", "topic_key", "config/pool", "project", "p")
	p.expect("GET /search?q=capping&project=p&type=config", 200, "0.id", "1", "0.content", "Capped at 30.", "0.tool_name", "Edit")
	p.expect("GET /prompts/search?q=pools", 200, "0.session_id", "new")
	p.expect("GET /timeline?observation_id=2&before=0", 200, "focus.id", "2", "before.0.id", "1", "before.0.is_focus", "false", "after", "[]", "total_in_range", "2")
	p.expect(`POST /sessions/s%2F1/end {"summary":"Done."}`, 200, "status", "completed")
	p.expect(`POST /sessions/unknown/end {broken`, 200)
	p.expect("GET /sessions/recent?project=p&limit=1", 200, "0.id", "s/1", "0.summary", "Done.", "0.observation_count", "2")
	p.expect("DELETE /observations/2", 200, "status", "deleted", "hard_delete", "false")
	p.expect("GET /stats", 200, "total_sessions", "2", "total_observations", "1", "total_prompts", "1", "projects", `["p"]`)
	if _, err := time.Parse(time.DateTime, p.expect("GET /observations/1", 200).at("created_at")); err != nil {
		t.Error(err)
	}
	for request, status := range map[string]int{
		"GET /observations/2": 404, "GET /observations/3": 404, "DELETE /observations/99": 404, "GET /timeline?observation_id=99": 404, "GET /nothing": 404, "PUT /stats": 405,
		"GET /observations/one": 400, "GET /search": 400, "PATCH /observations/1 {}": 400, "POST /observations {": 400, "POST /prompts []": 400,
		`POST /observations {"title":"t","content":"c"}`: 400, `POST /sessions {"id":"x"}`: 400,
		`POST /observations {"session_id":"s","title":"t","content":"` + strings.Repeat("x", 1<<20+1) + `"}`: 400,
		"GET /export": 401, "POST /import {}": 401, "DELETE /observations/1?hard=true": 401,
	} {
		p.expect(request, status)
	}
	for header, status := range map[[2]string]int{{"Origin", "https://example.com"}: 403, {"Host", "example.com"}: 403, {"Content-Type", "text/plain"}: 415} {
		if got, _ := p.send(`POST /observations {"session_id":"s","title":"Planted","content":"by a page"}`, header[:]...); got != status {
			t.Errorf("with %v: status %d, want %d", header, got, status)
		}
	}
	token := []string{"Authorization", "Bearer " + u.do("token")}
	_, export := p.send("GET /export", token...)
	other := userOf(t, u.model.URL).serve("--no-auth")
	other.expect("POST /import "+export.String(), 200, "sessions_imported", "2", "observations_imported", "1", "prompts_imported", "1")
	if status, _ := p.send("DELETE /observations/1?hard=true", token...); status != 200 {
		t.Errorf("a hard delete: status %d", status)
	}
	u.do("memory", "show", "1")
	u.do("approvals", "approve", u.pending(1)[0].ID)
	if u.try("memory", "show", "1").code == 0 {
		t.Error("after the operator's approval: got the note, want it erased")
	}
}

func TestTheRequestsOfPiEngram(t *testing.T) {
	u := newUser(t, echo)
	held := u.holdPort()
	p := port{u, "http://" + held.Addr().String()}
	_ = held.Close()
	u.write("harbor/.git/config", "")
	folder := strings.TrimSuffix(u.write("harbor/web/x", ""), "/x")
	u.begin("", "serve") // all that it does with ENGRAM_BIN
	u.eventually("it answers", func() bool { status, _ := p.send("GET /health"); return status == 200 })

	const id = "2026-04-01T10-00-00-000Z_0195f3a2-7c11-7e0b-9d55-3b1c2a4f6e80"
	register, end := fmt.Sprintf(`POST /sessions {"id":%q,"project":"web","directory":%q,"reason":"startup"}`, id, folder), "POST /sessions/"+url.PathEscape(id)+"/end "
	from := fmt.Sprintf(`"session_id":%q,"project":"web"`, id)
	p.expect("GET /health", 200, "status", "ok", "service", "engram")
	p.expect(register, 201)
	p.expect("GET /observations/recent?project=web&scope=project&limit=1", 200)
	p.expect(`POST /prompts {`+from+`,"content":"fix the login","source":"interactive","images":[{"data":"`+strings.Repeat("A", 8<<20)+`"}]}`, 201)
	saved := p.expect(`POST /observations {`+from+`,"title":"Login fixed","content":"The cookie path was wrong.","scope":"project","type":"bugfix"}`, 201).at("id")
	p.expect("GET /search?q=what+was+wrong+with+cookies&project=web&limit=100", 200, "0.id", saved, "0.project", "harbor", "0.author", "pi")
	p.expect("GET /observations/"+saved, 200, "title", "Login fixed")
	p.expect(end+`{"summary":"By the tool."}`, 200)
	p.expect(`POST /prompts {`+from+`,"content":"and the logout"}`, 201)
	p.expect(end+`{"summary":"By a compaction."}`, 200)
	p.expect(end+`{"summary":"shutdown reason=quit target="}`, 200)
	if context := p.expect("GET /context?project=web&scope=project", 200).at("context"); !strings.Contains(context, "By a compaction.") || strings.Contains(context, "shutdown") {
		t.Error(context)
	}
	if shown := u.do("sessions", "show"); !containsInOrder(shown, "ended", "pi --session 0195f3a2", "fix the login", "Login fixed", "By the tool.", "and the logout", "By a compaction.") {
		t.Error(shown)
	}
	p.expect(register, 201)
	if listed := u.do("sessions", "list"); !containsInOrder(listed, id, "live", "harbor", "pi") {
		t.Error(listed)
	}
}

func TestAFoldersNameTakesOverNoProject(t *testing.T) {
	u := newUser(t, echo)
	u.do("memory", "import", engramDatabase)
	p := u.serve()
	for _, repository := range []string{"mono", "api"} {
		u.write(repository+"/.git/config", "")
	}
	start := func(id, project, folder, more string) string {
		return fmt.Sprintf(`POST /sessions {"id":%q,"project":%q,"directory":"%s/%s"%s}`, id, project, u.home, folder, more)
	}
	p.expect(start("imported", "harbor-api", "mono/harbor-api", ""), 201, "project", "harbor-api")
	p.expect("GET /search?q=JWT&project=harbor-api", 200, "0.id", "1")
	p.expect(start("chosen", "web", "mono/web", `,"agent":"pi"`), 201, "project", "web")
	p.expect(start("real", "api", "api", ""), 201, "project", "api")
	p.expect(start("namesake", "api", "mono/api", ""), 201, "project", "mono")
	p.expect("GET /sessions/recent?project=api", 400)
	if _, own := p.send("GET /sessions/recent?project=api", "Mimir-Folder", u.home+"/api"); own.at("0.id") != "real" {
		t.Errorf("Mimir's own package got %v", own)
	}
	p.expect("POST /sessions/namesake/end", 200)
	p.expect("GET /sessions/recent?project=api", 200, "0.id", "real")
}

func containsInOrder(text string, parts ...string) (found bool) {
	for _, part := range parts {
		if _, text, found = strings.Cut(text, part); !found {
			break
		}
	}
	return found
}

// BenchmarkServeUntilHealthy is what pi-engram waits for, and gives up on after 1.3 s.
func BenchmarkServeUntilHealthy(b *testing.B) {
	self, _ := os.Executable()
	for b.Loop() {
		held, _ := new(net.ListenConfig).Listen(b.Context(), "tcp", "127.0.0.1:0")
		_ = held.Close()
		serve := exec.CommandContext(b.Context(), self, "serve", fmt.Sprint(held.Addr().(*net.TCPAddr).Port), "--port", "off", "--base-url", "http://"+held.Addr().String())
		serve.Env = []string{asProgram + "=1", "HOME=" + b.TempDir()}
		if err := serve.Start(); err != nil {
			b.Fatal(err)
		}
		for tick := time.Tick(time.Millisecond); ; <-tick {
			if response, err := http.Get("http://" + held.Addr().String() + "/health"); err == nil { //nolint:noctx // it is our own process
				_ = response.Body.Close()
				break
			}
		}
		_, _ = serve.Process.Kill(), serve.Wait()
	}
}

func Test400SavesFrom16ClientsAllOutliveAKill(t *testing.T) {
	u := newUser(t, echo)
	p := u.serve()
	var saving sync.WaitGroup
	for client := range 16 {
		save := func(note string) { p.expect("POST /observations "+note, 201, "outcome", "created") }
		if client%2 == 0 {
			a := u.agent()
			defer a.Close()
			save = func(note string) { a.say("mem_save", "%s", note) }
		}
		saving.Go(func() {
			for i := range 25 {
				save(fmt.Sprintf(`{"session_id":"s%d","project":"p","title":"Note %[1]d.%d","content":"parallel"}`, client, i))
			}
		})
	}
	saving.Wait()
	u.kill(u.status().PID)
	if found := u.do("memory", "search", "parallel", "--limit", "1000"); strings.Count(found, " Note ") != 400 {
		t.Errorf("%d of 400 are there", strings.Count(found, " Note "))
	}
}

func TestTheConsoleOffersTheImportAndSaysThatEngramHoldsThePort(t *testing.T) {
	u := newUser(t, echo)
	engram := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"status":"ok","service":"engram"}`)
	}))
	_ = engram.Listener.Close()
	engram.Listener = u.holdPort()
	engram.Start()
	defer engram.Close()
	database, _ := os.ReadFile(engramDatabase)
	u.write(".engram/engram.db", string(database))
	c := u.console(100, 30)
	c.see("Engram holds port", "I imports them")
	c.press("3I", ".engram/engram.db", "enter import")
	c.press("\r", "Imported 24 notes, 6 prompts and 4 sessions.")
	c.press(escape, "Release checklist", "e edit")
	c.eventually("the offer is gone", func() bool { return !c.shows("I imports them") })
	if off := userOf(t, u.model.URL).serve("--engram-port", "off"); off.url != "" {
		t.Errorf("it listens on %s", off.url)
	}
}

func TestTwoFoldersOfOneNameEachReadTheirOwnProject(t *testing.T) {
	curl, err := exec.LookPath("curl")
	if err != nil {
		t.Skip("it needs curl, as a client with a working folder of its own")
	}
	u := newUser(t, echo)
	p := u.serve()
	projects := []string{"harbor", "shop"}
	for _, project := range projects {
		u.write(project+"/.git/config", "")
		u.write(project+"/web/x", "")
		const start = `POST /sessions {"id":%q,"project":"web","directory":"%s/%[1]s/web"}`
		const save = `POST /observations {"session_id":%q,"project":"web","title":"Of %[1]s","content":"A note."}`
		p.expect(fmt.Sprintf(start, project, u.home), 201)
		p.expect(fmt.Sprintf(save, project), 201)
	}
	p.expect(`POST /sessions/harbor/end {"summary":"pi-engram sends this at a compaction, and goes on."}`, 200)
	for _, project := range projects {
		search := p.url + "/search?q=note&project=web"
		client := exec.CommandContext(t.Context(), curl, "-q", "-s", "--noproxy", "*", search)
		client.Dir = u.home + "/" + project + "/web"
		output, err := client.Output()
		found := string(output)
		if strings.Count(found, `"title":"Of `) != 1 || !strings.Contains(found, "Of "+project) {
			t.Errorf("in %s: got %s (%v), want only the note of that project", project, found, err)
		}
	}
	if refusal := p.expect("GET /context?project=web", 400).at("error"); !strings.Contains(refusal, "setup pi") {
		t.Errorf("got the refusal %q, want one that names the fix", refusal)
	}
}
