.PHONY: build run test test-real lint bench fuzz crash soak dist install reference capture

PI = engine/host/pi

build:
	go build $(BUILD_FLAGS) -o bin/mimir-tui ./cmd/mimir-tui

run: build
	@bin/mimir-tui $(ARGS)

test:
	go test -timeout 30m ./...

# Against real programs. One that is missing is skipped, loudly.
test-real:
	go test -tags real -run '^TestReal' -count 1 -timeout 30m -v ./cmd/mimir-tui

lint: $(PI)/node_modules
	go vet -tags real,capture ./...
	golangci-lint run
	cd $(PI) && npx biome check --error-on-warnings && npx tsc
	cd engine/host/opencode && ../pi/node_modules/.bin/biome check --error-on-warnings && ../pi/node_modules/.bin/tsc

$(PI)/node_modules: $(PI)/package.json
	cd $(PI) && npm install --ignore-scripts --no-package-lock --no-audit --no-fund && touch node_modules

bench: docs/benchmarks/node_modules
	go test -tags real -run '^$$' -timeout 2h -bench . -benchmem -benchtime 3s ./...

docs/benchmarks/node_modules: docs/benchmarks/package.json
	cd docs/benchmarks && npm install --no-package-lock --no-audit --no-fund && touch node_modules

# make test runs only the seeds. This gives each fuzzer FUZZTIME.
FUZZTIME = 30s
fuzz:
	for file in $$(git grep -l '^func Fuzz' -- '*_test.go'); do for name in $$(sed -n 's/^func \(Fuzz[A-Za-z]*\).*/\1/p' $$file); do \
		go test ./$$(dirname $$file) -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) || exit 1; done; done

crash:
	go test ./cmd/mimir-tui -run '^TestNothingAcknowledgedIsLost' -count 1 -timeout 2h -v -kills 500

soak:
	go test ./cmd/mimir-tui -run '^TestFiftyClients' -count 1 -timeout 30m -v -soak 10m

# An archive for this system, with the completions, the man pages and the docs. Its binary is stripped.
dist: BUILD_FLAGS = -ldflags "-s -w"
dist: build
	name=mimir-$$(bin/mimir-tui --version | awk '{print $$NF}')-$$(go env GOOS)-$$(go env GOARCH) && \
	rm -rf dist/$$name && mkdir -p dist/$$name/completions dist/$$name/docs/reference && \
	cp bin/mimir-tui README.md dist/$$name && cp -R docs/*.md docs/*.svg docs/examples dist/$$name/docs && \
	cp docs/reference/*.md dist/$$name/docs/reference && \
	for shell in bash zsh fish; do bin/mimir-tui completion $$shell > dist/$$name/completions/mimir-tui.$$shell; done && \
	bin/mimir-tui manual dist/$$name/man1 && chmod -R a+rX dist/$$name && tar -C dist -czf dist/$$name.tar.gz $$name && rm -r dist/$$name

install:
	go install ./cmd/mimir-tui

# The pages of docs/reference and the schema of a spec, from the declarations in the code.
reference:
	go test ./docs/reference ./engine/graph ./ui ./cmd/mimir-tui/internal/settings -run 'Reference|Schema' -update

# The pictures in docs, from the real program. With DIR, every pane in the dark and the light theme goes there too.
capture:
	CAPTURE_DIR=$(abspath $(DIR)) go test -tags capture -run '^TestCapture' -count 1 ./cmd/mimir-tui
