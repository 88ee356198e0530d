version: "2"

run:
  allow-parallel-runners: true
  build-tags: [integration, realmodel]

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - gosec
    - intrange
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - predeclared
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
    - zerologlint

  settings:
    depguard:
      rules:
        domain:
          files: ["${base-path}/memory/**", "${base-path}/policy/**", "!$test"]
          deny:
            - pkg: github.com/retaind/retaind
              desc: memory and policy import nothing of ours
            - pkg: github.com/nats-io
              desc: memory and policy know no broker
            - pkg: github.com/jackc
              desc: memory and policy know no database
        persistence:
          files: ["${base-path}/persistence/**", "!$test"]
          deny:
            - pkg: github.com/nats-io
              desc: persistence knows no NATS
            - pkg: github.com/retaind/retaind/consumer
              desc: consumer imports persistence, never the reverse
        client:
          files: ["${base-path}/client/**", "!$test"]
          deny:
            - pkg: github.com/retaind/retaind/persistence
              desc: a publisher must not have to link the worker
            - pkg: github.com/retaind/retaind/consumer
              desc: a publisher must not have to link the worker
            - pkg: github.com/jackc
              desc: a publisher must not have to link a database driver
        wiring:
          files: ["$all", "!$test"]
          deny:
            - pkg: github.com/retaind/retaind/cmd
              desc: only cmd wires, and nothing imports it
            - pkg: github.com/retaind/retaind/internal/testenv
              desc: testenv is for tests
    errcheck:
      exclude-functions:
        - (github.com/jackc/pgx/v5.Tx).Rollback
    gosec:
      excludes:
        - G104 # errcheck's job
        - G115 # any integer conversion
        - G204 # any command that is not a constant
        - G304 # any path that is not a constant
        - G404 # jitter and simulations need no secure randomness
        - G702 # these three treat the operator's own settings as hostile
        - G703
        - G704
    nolintlint:
      require-explanation: true
      require-specific: true

  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go$
        linters: [gosec]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/retaind/retaind]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
