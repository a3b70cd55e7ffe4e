version: "2"

run:
  build-tags: [real, capture]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [mimir]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - gocyclo
    - gosec
    - lll
    - misspell
    - modernize
    - nilerr
    - noctx
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    gocyclo:
      min-complexity: 20
    lll:
      line-length: 120
      tab-width: 1
    gosec:
      excludes:
        - G101 # it takes the names of variables and SQL for secrets
        - G304 # reading the files that the user names is the job
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports run one way: cmd, then ui and mcp, then engine, then store.
    depguard:
      rules:
        store:
          files: ["**/store/**"]
          deny: [{pkg: mimir/, desc: the store is the bottom layer}]
        leaves:
          files: ["**/engine/op/**", "**/engine/textual/**", "**/themes/**", "!$test"]
          deny: [{pkg: mimir/, desc: it imports nothing of ours}]
        graph:
          files: ["**/engine/graph/**", "**/engine/jsonval/**", "!$test"]
          list-mode: lax
          allow: [mimir/engine/jsonval, mimir/engine/textual]
          deny: [{pkg: mimir/, desc: it only reads specs}]
        engine:
          files: ["**/engine/**"]
          deny:
            - {pkg: mimir/cmd, desc: the engine knows no surface}
            - {pkg: mimir/ui, desc: the engine knows no surface}
            - {pkg: mimir/mcp, desc: the engine knows no surface}
            - {pkg: mimir/themes, desc: the engine knows no surface}
        ui:
          files: ["**/ui/**"]
          list-mode: lax
          allow: [mimir/ui, mimir/themes, mimir/engine/api, mimir/engine/op, mimir/engine/graph, mimir/engine/jsonval, mimir/engine/textual]
          deny: [{pkg: mimir/, desc: the console reaches the engine only through operations}]
        mcp:
          files: ["**/mcp/**"]
          list-mode: lax
          allow: [mimir/mcp, mimir/engine/op, mimir/engine/fit, mimir/engine/jsonval, mimir/engine/textual]
          deny: [{pkg: mimir/, desc: the server knows only the registry}]
        commands:
          files: ["**/cmd/**", "!$test"]
          list-mode: lax
          allow: [mimir/ui$, mimir/ui/format, mimir/ui/safe]
          deny: [{pkg: mimir/ui/, desc: wording that the commands share with a pane is in ui/format}]
        sql:
          # The last two work on the coding agents' own databases.
          files: ["!**/store/**", "!$test", "!**/host/opencode/transcript.go", "!**/hostfile/database.go"]
          deny: [{pkg: database/sql, desc: all SQL on Mimir's own data is in the store}]
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: _test\.go, linters: [gosec], text: "G(204|302|306|404|70[0-9])"} # tests run programs, write scripts and seed their randomness
      - {source: 'jsonschema:"', linters: [lll]} # a struct tag cannot be wrapped

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
