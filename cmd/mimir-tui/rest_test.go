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

// routeClient is a client of the HTTP routes at one address.
type routeClient struct {
	*user
	url string
}

// serve restarts the owner with flags, and returns a client of Engram's routes.
func (u *user) serve(flags ...string) routeClient {
	u.Helper()
	u.mustRun(append([]string{"restart"}, flags...)...)
	return routeClient{user: u, url: u.status().Engram.URL}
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

// send sends a request, given as "METHOD /path body", with pairs of a header and its value.
func (p routeClient) send(request string, headers ...string) (int, reply) {
	parts := append(strings.SplitN(request, " ", 3), "")
	r, err := http.NewRequestWithContext(p.Context(), parts[0], p.url+parts[1], strings.NewReader(parts[2]))
	if err != nil {
		p.Error(err)
		return 0, reply{}
	}
	r.Header.Set("Content-Type", "application/json")
	setHeaders(r, headers)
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
func (p routeClient) expect(request string, status int, pathsAndValues ...string) reply {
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

func TestEngramsRoutes(t *testing.T) {
	u := newUser(t, echo)
	p := u.serve()
	for _, list := range []string{
		"/sessions/recent", "/observations/recent?limit=", "/prompts/recent", "/search?q=", `/search?q=a"b`,
		"/prompts/search?q=x",
	} {
		wantEqual(t, list, p.expect("GET "+list, 200).String(), "[]")
	}
	p.expect("GET /context", 200, "context", "")
	p.expect(`POST /sessions {"id":"s/1","project":"p"}`, 201, "id", "s/1", "status", "created")
	p.expect(`POST /observations {"session_id":"s/1","title":"Pool","content":"Capped at 20.","type":"config",`+
		`"tool_name":"Edit"}`, 201, "id", "1", "status", "saved")
	p.expect(`POST /observations/passive {"session_id":"s/1","content":"## Learnings\n- The pool is shared by all"}`,
		200, "extracted", "1", "saved", "1")
	p.expect(`POST /prompts {"session_id":"new","project":"p","content":"why is the pool small?"}`, 201, "id", "3")
	p.expect(`PATCH /observations/1 {"content":"Capped at 30.","topic_key":"Config/Pool"}`, 200,
		"revision_count", "2", "topic_key", "config/pool", "project", "p")
	p.expect("GET /search?q=capping&project=p&type=config", 200,
		"0.id", "1", "0.content", "Capped at 30.", "0.tool_name", "Edit")
	p.expect("GET /prompts/search?q=pools", 200, "0.session_id", "new")
	p.expect("GET /timeline?observation_id=2&before=0", 200,
		"focus.id", "2", "before.0.id", "1", "before.0.is_focus", "false", "after", "[]", "total_in_range", "2")
	p.expect(`POST /sessions/s%2F1/end {"summary":"Done."}`, 200, "status", "completed")
	p.expect(`POST /sessions/unknown/end {broken`, 200)
	p.expect("GET /sessions/recent?project=p&limit=1", 200,
		"0.id", "s/1", "0.summary", "Done.", "0.observation_count", "2")
	p.expect("DELETE /observations/2", 200, "status", "deleted", "hard_delete", "false")
	p.expect("GET /stats", 200,
		"total_sessions", "2", "total_observations", "1", "total_prompts", "1", "projects", `["p"]`)
	_, err := time.Parse(time.DateTime, p.expect("GET /observations/1", 200).at("created_at"))
	wantNoError(t, err)

	checkRefusedRequests(p)
	checkRoutesThatNeedTheToken(p)
}

// checkRefusedRequests checks the status of requests that are malformed, forbidden, or for something that is not there.
func checkRefusedRequests(p routeClient) {
	tooLarge := `POST /observations {"session_id":"s","title":"t","content":"` + strings.Repeat("x", 1<<20+1) + `"}`
	for request, status := range map[string]int{
		"GET /observations/2":                            404,
		"GET /observations/3":                            404,
		"DELETE /observations/99":                        404,
		"GET /timeline?observation_id=99":                404,
		"GET /nothing":                                   404,
		"PUT /stats":                                     405,
		"GET /observations/one":                          400,
		"GET /search":                                    400,
		"PATCH /observations/1 {}":                       400,
		"POST /observations {":                           400,
		"POST /prompts []":                               400,
		`POST /observations {"title":"t","content":"c"}`: 400,
		`POST /sessions {"id":"x"}`:                      400,
		tooLarge:                                         400,
		"GET /export":                                    401,
		"POST /import {}":                                401,
		"DELETE /observations/1?hard=true":               401,
	} {
		p.expect(request, status)
	}

	const fromAPage = `POST /observations {"session_id":"s","title":"Planted","content":"by a page"}`
	for header, status := range map[[2]string]int{
		{"Origin", "https://example.com"}: 403,
		{"Host", "example.com"}:           403,
		{"Content-Type", "text/plain"}:    415,
	} {
		got, _ := p.send(fromAPage, header[:]...)
		wantEqual(p, fmt.Sprint("the status with ", header), got, status)
	}
}

// checkRoutesThatNeedTheToken exports what TestEngramsRoutes saved, imports it elsewhere, and erases the first note.
func checkRoutesThatNeedTheToken(p routeClient) {
	u := p.user
	t := u.TB
	token := []string{"Authorization", "Bearer " + u.mustRun("token")}
	_, export := p.send("GET /export", token...)
	other := newUserAt(t, u.model.URL).serve("--no-auth")
	other.expect("POST /import "+export.String(), 200,
		"sessions_imported", "2", "observations_imported", "1", "prompts_imported", "1")
	if status, _ := p.send("DELETE /observations/1?hard=true", token...); status != 200 {
		t.Errorf("a hard delete: got status %d, want 200", status)
	}
	u.mustRun("memory", "show", "1")
	u.mustRun("approvals", "approve", u.awaitApprovals(1)[0].ID)
	if u.run("memory", "show", "1").code == 0 {
		t.Error("after the operator's approval: got the note, want it erased")
	}
}

func TestTheRequestsOfPiEngram(t *testing.T) {
	u := newUser(t, echo)
	held := u.holdPort()
	p := routeClient{user: u, url: "http://" + held.Addr().String()}
	_ = held.Close()
	u.write("harbor/.git/config", "")
	folder := strings.TrimSuffix(u.write("harbor/web/x", ""), "/x")
	u.start("", "serve") // all that it does with ENGRAM_BIN
	u.eventually("the server answers", func() bool {
		status, _ := p.send("GET /health")
		return status == 200
	})

	const id = "2026-04-01T10-00-00-000Z_0195f3a2-7c11-7e0b-9d55-3b1c2a4f6e80"
	register := fmt.Sprintf(`POST /sessions {"id":%q,"project":"web","directory":%q,"reason":"startup"}`, id, folder)
	end := "POST /sessions/" + url.PathEscape(id) + "/end "
	from := fmt.Sprintf(`"session_id":%q,"project":"web"`, id)
	p.expect("GET /health", 200, "status", "ok", "service", "engram")
	p.expect(register, 201)
	p.expect("GET /observations/recent?project=web&scope=project&limit=1", 200)
	p.expect(`POST /prompts {`+from+`,"content":"fix the login","source":"interactive","images":[{"data":"`+
		strings.Repeat("A", 8<<20)+`"}]}`, 201)
	saved := p.expect(`POST /observations {`+from+
		`,"title":"Login fixed","content":"The cookie path was wrong.","scope":"project","type":"bugfix"}`, 201).at("id")
	p.expect("GET /search?q=what+was+wrong+with+cookies&project=web&limit=100", 200,
		"0.id", saved, "0.project", "harbor", "0.author", "pi")
	p.expect("GET /observations/"+saved, 200, "title", "Login fixed")
	p.expect(end+`{"summary":"By the tool."}`, 200)
	p.expect(`POST /prompts {`+from+`,"content":"and the logout"}`, 201)
	p.expect(end+`{"summary":"By a compaction."}`, 200)
	p.expect(end+`{"summary":"shutdown reason=quit target="}`, 200)
	context := p.expect("GET /context?project=web&scope=project", 200).at("context")
	wantContains(t, context, "By a compaction.")
	wantAbsent(t, context, "shutdown")
	shown := u.mustRun("sessions", "show")
	wantInOrder(t, shown, "ended", "pi --session 0195f3a2", "fix the login", "Login fixed", "By the tool.",
		"and the logout", "By a compaction.")
	p.expect(register, 201)
	wantInOrder(t, u.mustRun("sessions", "list"), id, "live", "harbor", "pi")
}

func TestAFoldersNameTakesOverNoProject(t *testing.T) {
	u := newUser(t, echo)
	u.mustRun("memory", "import", engramDatabase)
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
	_, own := p.send("GET /sessions/recent?project=api", "Mimir-Folder", u.home+"/api")
	wantAt(t, own, "0.id", "real") // Mimir's own package names its folder
	p.expect("POST /sessions/namesake/end", 200)
	p.expect("GET /sessions/recent?project=api", 200, "0.id", "real")
}

// BenchmarkServeUntilHealthy is what pi-engram waits for, and gives up on after 1.3 s.
func BenchmarkServeUntilHealthy(b *testing.B) {
	self, _ := os.Executable()
	for b.Loop() {
		held, _ := new(net.ListenConfig).Listen(b.Context(), "tcp", "127.0.0.1:0")
		_ = held.Close()
		port := fmt.Sprint(held.Addr().(*net.TCPAddr).Port)
		address := "http://" + held.Addr().String()
		serve := exec.CommandContext(b.Context(), self, "serve", port, "--port", "off", "--base-url", address)
		serve.Env = []string{asProgram + "=1", "HOME=" + b.TempDir()}
		if err := serve.Start(); err != nil {
			b.Fatal(err)
		}
		(&user{TB: b, timeout: time.Minute}).awaitHealthy(address)
		_ = serve.Process.Kill()
		_ = serve.Wait()
	}
}

// awaitHealthy polls a server's /health each millisecond, so that a benchmark can time it.
func (u *user) awaitHealthy(address string) {
	u.Helper()
	deadline := time.Now().Add(u.timeout)
	for tick := time.Tick(time.Millisecond); time.Now().Before(deadline); <-tick {
		response, err := http.Get(address + "/health") //nolint:noctx // it is our own process
		if err == nil {
			_ = response.Body.Close()
			return
		}
	}
	u.Fatalf("gave up waiting until %s answers", address)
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
			save = func(note string) { a.callText("mem_save", "%s", note) }
		}
		saving.Go(func() {
			for i := range 25 {
				save(fmt.Sprintf(`{"session_id":"s%d","project":"p","title":"Note %[1]d.%d","content":"parallel"}`, client, i))
			}
		})
	}
	saving.Wait()
	u.kill(u.status().PID)
	found := u.mustRun("memory", "search", "parallel", "--limit", "1000")
	wantEqual(t, "notes after the kill", strings.Count(found, " Note "), 400)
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
	c.waitFor("Engram holds port", "I to import them")
	c.press("3I", ".engram/engram.db", "enter import")
	c.press("\r", "Imported 24 notes, 6 prompts and 4 sessions.")
	c.press(escape, "Release checklist", "e edit")
	c.eventually("the offer is gone", func() bool { return !c.shows("I to import them") })
	wantEqual(t, "the address with the port off", newUserAt(t, u.model.URL).serve("--engram-port", "off").url, "")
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
		if strings.Count(found, `"title":"Of `) != 1 {
			t.Errorf("in %s: got %s (%v), want one note", project, found, err)
		}
		wantContains(t, found, "Of "+project)
	}
	if refusal := p.expect("GET /context?project=web", 400).at("error"); !strings.Contains(refusal, "setup pi") {
		t.Errorf("got the refusal %q, want one that names the fix", refusal)
	}
}
