version: "2"

run:
  build-tags: [integration, faults]
  allow-parallel-runners: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - gochecknoinits
    - godox
    - gosec
    - lll
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - sloglint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    gosec:
      excludes:
        - G104 # unchecked errors are errcheck's job
        - G115 # address arithmetic converts integers on purpose
        - G204 # running a named program is what the test rig is for
        - G304 # paths come from the operator
        - G404 # math/rand serves jitter and seeded tests, never secrets
        - G602 # misreads guarded slice indexes
        - G703 # as G304
    lll:
      line-length: 140
      tab-width: 4
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-keys-type
        - name: dot-imports
        - name: error-return
        - name: errorf
        - name: indent-error-flow
        - name: receiver-naming
        - name: superfluous-else
        - name: time-naming
        - name: unreachable-code
        - name: var-declaration
  exclusions:
    generated: strict
    rules:
      # Whoever needs a Close to succeed calls it without defer and checks it.
      - linters: [errcheck]
        source: '^\s*defer .*\.Close\(\)$'
      - linters: [gosec]
        path: _test\.go

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/allot-ipam/allot]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
